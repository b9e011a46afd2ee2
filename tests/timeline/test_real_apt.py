from tests.apt_root import AptRoot


def test_the_logs_of_real_apt_and_dpkg(cli, tmp_path, monkeypatch):
    apt = AptRoot(tmp_path / "apt", monkeypatch)
    for version, failing in (("1.0-1", None), ("2.0-1", None), ("3.0-1", "preinst")):
        apt.build("dummy", version, failing=failing)
    apt.build("brittle", "1.0-1", failing="postinst")
    apt.update()
    apt.install("dummy=1.0-1")
    apt.install("dummy=2.0-1")
    apt.install("dummy=1.0-1")
    apt.install("--reinstall", "dummy=1.0-1")
    apt.install("dummy=3.0-1", succeeds=False)
    apt.run("apt-get", "-y", "remove", "dummy")
    apt.install("brittle", succeeds=False)

    updates = cli.json("timeline", "--root", apt.root)["updates"]

    events = [package for update in updates for change in update["changes"] for package in change["packages"]]
    assert [(e["name"], e["action"], e["old_version"], e["new_version"], e["outcome"]) for e in events] == [
        ("dummy", "install", None, "1.0-1", "ok"),
        ("dummy", "upgrade", "1.0-1", "2.0-1", "ok"),
        ("dummy", "downgrade", "2.0-1", "1.0-1", "ok"),
        ("dummy", "reinstall", "1.0-1", "1.0-1", "ok"),
        ("dummy", "upgrade", "1.0-1", "3.0-1", "failed"),
        ("dummy", "remove", "1.0-1", None, "ok"),
        ("brittle", "install", None, "1.0-1", "failed"),
    ]

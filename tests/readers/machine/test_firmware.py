import json
from zoneinfo import ZoneInfo

import pytest

from spark_updates.model.machine import FirmwareState
from tests.builders import read, utc
from tests.readers.machine.made_up import fwupd_database, sample

CONTROLLER = "3d13c989-e6a8-4ead-95ee-921f09868f65"
HISTORY = [
    ("Embedded controller", "9.1.2", "9.300.3", utc("2026-07-27 17:35"), FirmwareState.FLASHED),
    ("Made-up Disk", "0x10", "0x11", utc("2026-07-27 17:36"), FirmwareState.FAILED),
]
DATABASE = fwupd_database(
    ("UEFI Device Firmware", CONTROLLER, "0x09000102", str(0x09012C03), 2, 1785173700),
    ("Made-up Disk", None, "0x10", "0x11", 3, 1785173760),
    (None, None, None, None, 0, 0),
)


def firmware(content):
    evidence = read(content, zone=ZoneInfo("Asia/Tokyo"))
    assert not evidence.runs and not evidence.warnings
    return [(item.device, item.old_version, item.new_version, item.time, item.state) for item in evidence.firmware]


@pytest.mark.parametrize("content", [sample("fwupd-history.json"), sample("fwupd-history.txt"), DATABASE])
def test_history_in_each_layout(content):
    assert firmware(content) == HISTORY


def test_a_flash_that_waits_for_a_reboot():
    text = sample("fwupd-history.txt").replace("Success", "Needs reboot")
    assert firmware(text)[0][-1] is FirmwareState.STAGED


def test_an_offered_update_is_not_history_though_it_says_success():
    device = {"Name": "Dock", "Version": "1.2", "UpdateState": 2, "Modified": 1785173700, "Flags": ["updatable"]}
    offer = device | {"Releases": [{"Version": "1.3", "Flags": ["is-upgrade"]}]}
    current = device | {"Releases": [{"Version": "1.2"}]}
    text = "└─Dock:\n  │ Device ID: 22\n  │ Current version: 1.2\n  │ Update State: Success\n  └─ New version: 1.3\n"
    expected = [("Dock", "1.2", "1.3", None, FirmwareState.OFFERED)]
    assert firmware(json.dumps({"Devices": [offer, current]})) == expected
    assert firmware(text) == expected


def test_an_unknown_outcome_is_reported():
    evidence = read(sample("fwupd-history.json").replace('"UpdateState" : 3', '"UpdateState" : 0'))
    assert len(evidence.firmware) == 1
    assert "left out Made-up Disk 0x11" in evidence.warnings[0]


def test_a_flash_with_no_time_is_reported():
    evidence = read(sample("fwupd-history.json").replace("1785173700", "0"))
    assert evidence.firmware[0].time is None
    assert "no time for Embedded controller 9.300.3" in evidence.warnings[0]


def test_cut_off_json_is_reported():
    assert "fwupd's JSON" in read(sample("fwupd-history.json")[:-30]).warnings[0]


def test_prose_about_versions_is_not_firmware():
    assert firmware("Previous version: 999.10.01\nNew version: 999.20.02\n") == []

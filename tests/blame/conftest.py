import pytest


@pytest.fixture
def blame(cli):
    """Each text is a file, and each keyword a flag. `tried` holds outcomes, separated by spaces."""

    def ask(*texts, tried="", **flags):
        files = [cli.file(f"input{number}.txt", text) for number, text in enumerate(texts)]
        options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        return cli.json("blame", *files, "--no-system", *options, *(f"--tried={item}" for item in tried.split()))

    return ask

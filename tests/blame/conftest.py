import pytest


@pytest.fixture
def blame(cli):
    """Each text is a file, and each keyword a flag."""

    def ask(*texts, **flags):
        files = [cli.file(f"input{number}.txt", text) for number, text in enumerate(texts)]
        return cli.json(
            "blame", *files, "--no-system", *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())
        )

    return ask

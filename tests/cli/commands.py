import json

from pgm_geometry.cli.main import main


def run(capsys, *arguments, status=0):
    """A command's error if it should fail, or else its JSON, or else its words."""
    assert main(list(map(str, arguments))) == status
    printed = capsys.readouterr()
    return (
        printed.err if status else json.loads(printed.out) if "--json" in arguments else " ".join(printed.out.split())
    )

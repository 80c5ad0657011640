import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_wheel_has_every_file_of_the_package(tmp_path):
    """A pattern in .gitignore, such as `runs/`, would silently leave files out."""
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("ehrkit/")}
    files = (file for file in (ROOT / "ehrkit").rglob("*") if file.is_file())
    sources = (file for file in files if not {"__pycache__", ".DS_Store"} & {*file.parts})
    assert packed == {file.relative_to(ROOT).as_posix() for file in sources}

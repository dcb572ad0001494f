from collections import Counter

from tests.helpers import ROOT


def test_no_two_modules_share_a_file_name():
    paths = [path for top in ("osprey_env", "agents") for path in (ROOT / top).rglob("*.py")]
    names = Counter(path.name for path in paths)
    assert [name for name, count in names.items() if count > 1] == ["__init__.py"]

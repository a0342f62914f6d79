import subprocess
import sys


def test_a_cached_kernel_is_compiled_again_when_a_file_that_it_imports_changes(tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "caller.py").write_text(
        "from spinspace.jit import kernel\nfrom .constants import VALUE\n"
        "@kernel\ndef value():\n    return VALUE\n"
    )
    for value in "1", "22":
        (package / "constants.py").write_text(f"VALUE = {value}\n")
        command = [sys.executable, "-c", "from package.caller import value; print(value())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == value
    assert list(package.rglob("*.nbi"))

import subprocess
import sys

HEAD = "from lbopt.base.kernel import kernel\n"


def test_a_cached_kernel_is_reused_until_one_that_it_calls_changes(tmp_path):
    def run():
        script = "import outer; print(outer.twice(), sum(outer.twice.stats.cache_hits.values()))"
        command = [sys.executable, "-B", "-c", script]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    (tmp_path / "outer.py").write_text(
        f"{HEAD}from inner import one\n@kernel\ndef twice(): return 2 * one()\n"
    )
    (tmp_path / "inner.py").write_text(f"{HEAD}@kernel\ndef one(): return 1\n")
    assert (run(), run()) == ("2 0\n", "2 1\n")
    (tmp_path / "inner.py").write_text(f"{HEAD}@kernel\ndef one(): return 10\n")
    assert run() == "20 0\n"

"""Print each peer's time over ours, beside its target."""

from racing import NOTES, OURS


def pytest_terminal_summary(terminalreporter, config):
    runs = [run for run in config._benchmarksession.benchmarks if run.stats.data]
    ours = {run.group: run.stats.median for run in runs if run.extra_info["who"] == OURS}
    terminalreporter.section("ratios of median times")
    write = terminalreporter.write_line
    write(f"{'work':56}{'peer':14}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}{'target':>8}")
    for run in runs:
        who, target = run.extra_info["who"], run.extra_info["target"]
        if who != OURS and run.group in ours:
            mine, theirs = 1e3 * ours[run.group], 1e3 * run.stats.median
            verdict = "" if theirs / mine >= target else "  MISSED"
            write(
                f"{run.group:56}{who:14}{mine:10.4g}{theirs:10.5g}"
                f"{theirs / mine:8.2f}{target:8.3g}{verdict}"
            )
    for note in NOTES:
        write(note)

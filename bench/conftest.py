"""Print each peer's time over ours, beside its target."""

from collections import defaultdict
from statistics import median

from racing import NOTES, OURS


def pytest_terminal_summary(terminalreporter, config):
    laps = defaultdict(dict)
    for run in config._benchmarksession.benchmarks:
        if run.stats.data:
            info = run.extra_info
            laps[run.group, info["who"], info["target"]][info["lap"]] = 1e3 * run.stats.median
    terminalreporter.section("median ratios of times in the same lap")
    write = terminalreporter.write_line
    write(f"{'work':56}{'peer':14}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>8}{'target':>8}")
    for (work, who, target), theirs in laps.items():
        if who != OURS and (ours := laps.get((work, OURS, None))):
            ratio = median(time / ours[lap] for lap, time in theirs.items() if lap in ours)
            write(
                f"{work:56}{who:14}{median(ours.values()):10.4g}{median(theirs.values()):10.5g}"
                f"{ratio:8.2f}{target:8.3g}{'' if ratio >= target else '  MISSED'}"
            )
    for note in NOTES:
        write(note)

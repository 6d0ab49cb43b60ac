"""Tables 1 and 2 of DeRobertis and Hartigan (1981), beside what the paper prints."""

from priorbounds.asymptotic import deltas, gamma

PRINTED = {  # k: gamma, Delta1, Delta2
    1: (0, 1, 1),
    1.25: (0.089, 0.947, 1.055),
    1.5: (0.162, 0.904, 1.100),
    1.75: (0.223, 0.870, 1.140),
    2: (0.276, 0.840, 1.174),
    2.5: (0.364, 0.792, 1.233),
    3: (0.436, 0.754, 1.282),
    4: (0.549, 0.697, 1.360),
    5: (0.636, 0.654, 1.421),
    6: (0.707, 0.621, 1.472),
    7: (0.766, 0.574, 1.515),
    8: (0.817, 0.592, 1.552),
    9: (0.862, 0.552, 1.585),
    10: (0.901, 0.535, 1.615),
}
NAMES = ("gamma", "Delta1", "Delta2")

print(f"{'k':>5}" + "".join(f"{name:>17}" for name in NAMES))
misprints = []
for k, printed in PRINTED.items():
    row = (gamma(k), *deltas(k))
    print(f"{k:5g}" + "".join(f"{value:17.12f}" for value in row))
    for name, value, shown in zip(NAMES, row, printed, strict=True):
        if abs(value - shown) > 0.001:
            misprints.append(f"Misprint: {name} at k = {k} is {value:.3f}, not {shown:.3f}.")
print(*misprints, sep="\n")

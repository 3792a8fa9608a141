"""Find which handwritten digit a batch has too many of, without being told the labels."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from mlw_evidently import save_report
from mlw_plugins import detect

digits = load_digits()
rng = np.random.default_rng(0)
order = rng.permutation(len(digits.images))
reference_rows, others = order[:500], order[500:]

# The batch keeps every remaining 4, but only some of the other digits.
is_four = digits.target[others] == 4
current_rows = rng.permutation(others[is_four | (np.arange(len(others)) < 400)])
reference, current = digits.images[reference_rows], digits.images[current_rows]

print(f"Comparing {len(current)} images of digits with {len(reference)} earlier ones. A first run compiles code.\n")
result = detect(reference, current)
print(result.summary().splitlines()[0])

for finding in result.findings[:1]:
    rows = current_rows if finding.sample == "current" else reference_rows
    print(
        f"Images like {finding.sample} row {finding.position} are {finding.current_share:.0%} of the batch "
        f"and were {finding.reference_share:.0%} of the reference:\n"
    )
    for pixels in finding.row:
        print("    " + "".join(2 * " .:+#@"[round(value * 5 / 16)] for value in pixels))
    print(f"\nIts label, which the test never saw, is {digits.target[rows[finding.position]]}.")

path = Path("output/quickstart.html")
path.parent.mkdir(exist_ok=True)
save_report(result, reference, current, path)
print(f"Open {path} for the report.")

"""Black-box shift detection: a classifier's softmax outputs reveal a class that has gone missing.

No label of the new images is needed. Needs scikit-learn and matplotlib.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from mlw_plugins import detect

KNOCKED_OUT = 4

images, digits = load_digits(return_X_y=True)
training, before, after = np.split(np.random.default_rng(0).permutation(len(images)), [400, 1100])
model = LogisticRegression(max_iter=1000).fit(images[training] / 16, digits[training])

# The reference must be held out: outputs on the training images would be overconfident, which is a drift too.
reference, current = images[before], images[after[digits[after] != KNOCKED_OUT]]
result = detect(reference, current, method="mlw", preprocess=lambda rows: model.predict_proba(rows / 16))
print(result.summary())

finding = result.findings[0]
inside = reference[finding.contains(reference)]
print(f"\nThe model reads most of the missing images as {np.bincount(model.predict(inside / 16)).argmax()}.")

figure, axes = plt.subplots(1, 9, figsize=(9, 1.7), layout="constrained")
figure.suptitle(
    f"Images like these were {finding.reference_share:.1%} of the reference and are {finding.current_share:.1%} now"
)
for panel, image in zip(axes, [result.landmarks[0].row, *inside], strict=False):
    panel.imshow(image.reshape(8, 8), cmap="gray_r")
    panel.set(xticks=[], yticks=[])
axes[0].set_xlabel("landmark")
Path("output").mkdir(exist_ok=True)
figure.savefig("output/knocked_out_class.png")
print("Wrote output/knocked_out_class.png")

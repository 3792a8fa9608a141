"""The Bures witness finds the mode that a generator has dropped.

The generator is a Gaussian mixture with a component for each digit, one of which never fires.
Needs scikit-learn and matplotlib.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from mlw_plugins import MaxSlicedBures, detect, max_sliced_bures

DROPPED = 7

rng = np.random.default_rng(0)
images, digits = load_digits(return_X_y=True)
training, real, unseen = np.split(rng.permutation(len(images)), [800, 1500])
modes = [images[training][digits[training] == digit] for digit in range(10) if digit != DROPPED]
generated = np.vstack([rng.multivariate_normal(mode.mean(axis=0), np.cov(mode.T), 80) for mode in modes])
generated = rng.permutation(generated).clip(0, 16).round()

# "under" asks what the second sample lacks.
result = detect(images[real], generated, method=MaxSlicedBures(side="under", n_landmarks=8), explain=False)
print(f"The generator lacks something: {result.is_drift} (p = {result.p_value})")
print("Digits of the landmarks:", *(digits[real][landmark.position] for landmark in result.landmarks))

# The witness is a function, so it can rank images that took no part in the comparison.
witness = max_sliced_bures(images[real], generated, side="under")
worst_served = unseen[np.argsort(-witness.score(images[unseen]))[:8]]
print("Digits of the top unseen images:", *digits[worst_served])

strips = {
    "Generated images": generated[:8],
    "The landmarks: real images that the generator lacks": [landmark.row for landmark in result.landmarks],
    "Unseen images with the highest witness": images[worst_served],
}
figure = plt.figure(figsize=(8, 4), layout="constrained")
for strip, (title, rows) in zip(figure.subfigures(3), strips.items(), strict=True):
    strip.suptitle(title)
    for panel, image in zip(strip.subplots(1, 8), rows, strict=True):
        panel.imshow(image.reshape(8, 8), cmap="gray_r")
        panel.set(xticks=[], yticks=[])
Path("output").mkdir(exist_ok=True)
figure.savefig("output/dropped_mode.png")
print("Wrote output/dropped_mode.png")

"""Figures reported in "Finding Landmarks of Covariate Shift with the Max-Sliced Kernel Wasserstein Distance"."""

# Table 1: power, by method, for each (number of outlying modes, their variance).
TOY_SETTINGS = [(1, 0.15), (1, 1), (1, 1.15), (2, 0.15), (2, 1), (2, 1.15)]
TOY = {
    "MMD": [0.894, 0.762, 0.738, 0.740, 0.598, 0.538],
    "MLW": [1.000, 1.000, 1.000, 1.000, 0.990, 0.988],
    "MLW, split": [0.994, 0.982, 0.976, 0.734, 0.668, 0.636],
    "MMLW, 2": [0.976, 0.946, 0.922, 0.938, 0.830, 0.782],
    "MMLW, 3": [0.934, 0.898, 0.880, 0.950, 0.866, 0.840],
    "MMLW, 4": [0.894, 0.868, 0.828, 0.922, 0.832, 0.790],
    "MMLW, knee": [0.988, 0.952, 0.932, 0.914, 0.814, 0.764],
    "MMLW, power": [0.974, 0.942, 0.926, 0.918, 0.834, 0.790],
}

# Tables 2 and 4: averages over the digits, by rows in each sample.
OVER_POWER = {
    200: {"MMD": 0.746, "ME1": 0.720, "MLW": 0.699, "ME1, split": 0.393, "MLW, split": 0.439},
    500: {"MMD": 0.995, "ME1": 0.989, "MLW": 0.987, "ME1, split": 0.826, "MLW, split": 0.883},
}
OVER_ACCURACY = {200: {"MMD": 0.14, "ME1": 0.80, "MLW": 0.85}, 500: {"MMD": 0.09, "ME1": 0.83, "MLW": 0.98}}

# Tables 5 and 6: the power of MMD, ME1 and MLW, then their landmark accuracy.
# CIFAR-10 pixels at 2,000 rows are left out: they are the costliest, and no method has power there.
KNOCKOUT = {
    ("MNIST", "pixels", 500): [0.292, 0.244, 0.183, 0.113, 0.142, 0.281],
    ("MNIST", "pixels", 1000): [0.570, 0.482, 0.324, 0.109, 0.161, 0.361],
    ("MNIST", "pixels", 2000): [0.935, 0.857, 0.609, 0.107, 0.174, 0.468],
    ("MNIST", "softmax", 500): [0.474, 0.551, 0.400, 0.130, 0.772, 0.732],
    ("MNIST", "softmax", 1000): [0.164, 0.894, 0.777, 0.103, 0.891, 0.952],
    ("MNIST", "softmax", 2000): [0.681, 0.999, 0.997, 0.111, 0.880, 0.998],
    ("CIFAR-10", "pixels", 500): [0.043, 0.073, 0.062, 0.098, 0.069, 0.080],
    ("CIFAR-10", "pixels", 1000): [0.063, 0.077, 0.086, 0.099, 0.092, 0.095],
    ("CIFAR-10", "softmax", 500): [0.253, 0.343, 0.311, 0.170, 0.279, 0.621],
    ("CIFAR-10", "softmax", 1000): [0.281, 0.691, 0.632, 0.183, 0.370, 0.860],
    ("CIFAR-10", "softmax", 2000): [0.607, 0.959, 0.948, 0.190, 0.406, 0.979],
}

# Table 7: power, by method, for each size of one half of the split.
HIGGS_COLUMNS = [1000, 2000, 3000, 4000, 5000, 6000, 8000]
HIGGS = {
    "MLW, split": [0.048, 0.086, 0.150, 0.206, 0.300, 0.438, 0.612],
    "MMLW, 13": [0.068, 0.146, 0.202, 0.302, 0.376, 0.522, 0.726],
    "MMLW, knee": [0.054, 0.124, 0.168, 0.238, 0.344, 0.494, 0.700],
    "MMLW, power": [0.070, 0.136, 0.212, 0.340, 0.428, 0.606, 0.800],
    "ME on MMLW's landmarks": [0.106, 0.234, 0.422, 0.604, 0.718, 0.856, 0.950],
    "ME1, split": [0.034, 0.050, 0.052, 0.058, 0.052, 0.072, 0.072],
}

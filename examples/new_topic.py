"""A new topic among a shop's support messages, found through sentence embeddings.

Needs the text extra. The first run downloads all-MiniLM-L6-v2 from Hugging Face. The messages are made up.
"""

from itertools import product

import numpy as np
import pandas as pd

from mlw_plugins import detect

USUAL = [
    "My {} has not arrived yet.",
    "The tracking page for my {} has shown nothing new for a week.",
    "Can the {} be sent to my office instead?",
    "I would like to return the {}.",
    "When will I get the refund for the {}?",
    "I was charged twice for one {}.",
    "Could you send me an invoice for the {}?",
    "Does the {} come in another colour?",
    "When will the {} be back in stock?",
    "My discount code does not work on the {}.",
]
NEW = [
    "The {} got very hot and began to smoke.",
    "Sparks flew when I plugged in the {}.",
    "There is a smell of burning plastic from the {}.",
    "The {} overheated and melted its own cable.",
    "My {} caught fire last night.",
]
PRODUCTS = ["kettle", "toaster", "desk lamp", "blender", "hair dryer", "fan", "radio", "iron", "charger", "speaker"]
OPENINGS = ["", "Hello. ", "Good morning. ", "Please help. ", "Hi there. "]


def messages(templates: list[str]) -> np.ndarray:
    texts = [opening + text.format(item) for opening, text, item in product(OPENINGS, templates, PRODUCTS)]
    return rng.permutation(texts)


rng = np.random.default_rng(0)
usual = messages(USUAL)
last_week = pd.DataFrame({"message": usual[:250]})
this_week = pd.DataFrame({"message": rng.permutation([*usual[250:475], *messages(NEW)[:25]])})

result = detect(last_week, this_week, embed="minilm")
print(result.summary())

print("\nThis week's messages that are most involved in the drift:")
for message in this_week["message"][np.argsort(-result.current_scores)[:10]]:
    print("  ", message)

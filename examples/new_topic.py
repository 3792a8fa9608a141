"""A new topic among a shop's support messages, found through sentence embeddings.

Needs huggingface_hub, onnxruntime and tokenizers. The first run downloads the ONNX build of
sentence-transformers/all-MiniLM-L6-v2 from Hugging Face. The messages are made up.
"""

from itertools import product

import numpy as np
import onnxruntime
import pandas as pd
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from mlw_plugins import detect

MODEL = "Xenova/all-MiniLM-L6-v2"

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

tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.enable_padding()
network = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(table: pd.DataFrame) -> np.ndarray:
    """The mean of each message's token vectors, at unit length."""
    tokens = tokenizer.encode_batch(table["message"].tolist())
    ids, mask = np.array([t.ids for t in tokens]), np.array([t.attention_mask for t in tokens])
    vectors = network.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
    sums = (vectors * mask[:, :, None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def messages(templates: list[str]) -> np.ndarray:
    texts = [opening + text.format(item) for opening, text, item in product(OPENINGS, templates, PRODUCTS)]
    return rng.permutation(texts)


rng = np.random.default_rng(0)
usual = messages(USUAL)
last_week = pd.DataFrame({"message": usual[:250]})
this_week = pd.DataFrame({"message": rng.permutation([*usual[250:475], *messages(NEW)[:25]])})

result = detect(last_week, this_week, preprocess=embed)
print(result.summary())

print("\nThis week's messages that are most involved in the drift:")
for message in this_week["message"][np.argsort(-result.current_scores)[:10]]:
    print("  ", message)

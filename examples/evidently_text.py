"""An Evidently report on made-up questions to a bank: drift is measured on embeddings, and shown as sentences."""

from pathlib import Path

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from mlw_evidently import LandmarkDrift

USUAL = [
    "how do I order a new card",
    "my card was declined in a shop",
    "when will my transfer arrive",
    "what is the fee for a transfer abroad",
    "I want to change my home address",
    "where can I download a statement",
    "can I raise my daily limit",
    "what interest does the savings account pay",
]
NEW = [
    "the app crashes at login since the update",
    "since the update the app shows a blank login screen",
    "login fails in the app after the update",
]
OPENINGS = ["", "Hello, ", "Hi, ", "Good morning, ", "Quick question: ", "Sorry, but "]
CLOSINGS = ["", ", please", ", thanks", ". It is urgent", ". Can you help", ". Let me know"]

rng = np.random.default_rng(0)


def questions(topics: list[str], size: int) -> list[str]:
    return [rng.choice(OPENINGS) + rng.choice(topics) + rng.choice(CLOSINGS) for _ in range(size)]


texts = [*questions(USUAL, 600), *rng.permutation(questions(USUAL, 560) + questions(NEW, 40)).tolist()]

# Any embedding will do. One that is fitted must see both samples alike, or it creates a difference itself.
vectors = normalize(TruncatedSVD(24, random_state=0).fit_transform(TfidfVectorizer().fit_transform(texts)))
coordinates = [f"meaning_{at}" for at in range(vectors.shape[1])]
table = pd.DataFrame(vectors, columns=coordinates).assign(question=texts)

definition = DataDefinition(text_columns=["question"], embeddings={"questions": coordinates})
reference, current = (Dataset.from_pandas(rows, definition) for rows in (table[:600], table[600:]))
snapshot = Report([LandmarkDrift(embeddings="questions")]).run(current, reference)

for finding in snapshot.dict()["metrics"][0]["findings"]:
    print(f"{finding['reference_share']:.1%} -> {finding['current_share']:.1%}: {finding['row']['question']}")
Path("output").mkdir(exist_ok=True)
snapshot.save_html("output/evidently_text.html")
print("Open output/evidently_text.html for the report.")

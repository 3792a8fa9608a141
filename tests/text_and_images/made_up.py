"""Made-up messages and pictures."""

import numpy as np
import pandas as pd
import pytest

TOPICS = {
    "parcel": "parcel delivery courier tracking address late arrived doorstep",
    "invoice": "invoice payment charged receipt billing amount twice statement",
    "password": "password login account reset locked email username code",
    "size": "size colour shirt larger smaller exchange fits trousers",
    "smoke": "smoke burning sparks kettle melted overheated flames plug",
    "garden": "garden lawn mower hedge shears compost seeds watering",
}
USUAL = list(TOPICS)[:4]
FILLERS = ["the", "my", "please", "why", "is", "a", "not", "again", "today", "help", "with", "about"]


def messages(rng, size, topics=USUAL):
    """Three words of one topic among four that any may have."""
    picked = [rng.choice(TOPICS[topic].split(), 3, replace=False) for topic in rng.choice(topics, size)]
    return [" ".join(rng.permutation([*words, *rng.choice(FILLERS, 4)])) for words in picked]


def new_topic(seed=0, size=150, new=20, topics=("smoke",)):
    """The current messages begin with ``new`` of each topic."""
    rng = np.random.default_rng(seed)
    planted = [text for topic in topics for text in messages(rng, new, [topic])]
    return messages(rng, size), [*planted, *messages(rng, size - len(planted))]


def tables(seed=0, size=150, new=20):
    rng = np.random.default_rng([seed, 1])
    return [
        pd.DataFrame({"age": rng.normal(40, 10, size), "plan": rng.choice(["basic", "plus"], size), "message": texts})
        for texts in new_topic(seed, size, new)
    ]


def counted_words(rows):
    """A user's own embedder."""
    texts = rows["message"] if isinstance(rows, pd.DataFrame) else rows
    words = [*" ".join(TOPICS.values()).split(), *FILLERS]
    return np.array([[text.split().count(word) for word in words] for text in texts], dtype=float)


def pictures(rng, size, striped=0):
    """Smooth blends of colours, of which the first few are black and white stripes instead."""
    ramp = np.linspace(0, 1, 32)[None, :, None, None]
    ends = rng.uniform(0, 255, (2, size, 1, 1, 3))
    images = np.broadcast_to(ends[0] * ramp + ends[1] * (1 - ramp), (size, 32, 32, 3)).astype(np.uint8)
    for at in range(striped):
        images[at] = 255 * ((np.arange(32) + at) // (2 + at % 3) % 2)[None, :, None] // (1 + at / 50)
    return images


def needs(extra):
    modules = {"text": ("onnxruntime", "tokenizers"), "images": ("torch", "transformers")}[extra]
    for module in ("huggingface_hub", *modules):
        pytest.importorskip(module)

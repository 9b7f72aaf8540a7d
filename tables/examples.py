"""Built-in example tables. They are made up from a fixed seed, and describe nothing real."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.model import Model, is_supervised
from .dataset import Dataset
from .load import load_dataset

Columns = dict[str, np.ndarray]


def houses(rng: np.random.Generator) -> Columns:
    """Prices in dollars, from features of very different sizes that partly overlap."""
    area = rng.normal(1900, 520, 120).clip(650).round(-1)
    bedrooms = (area / 600 + rng.normal(0, 0.5, 120)).round().clip(1)
    age = rng.uniform(0, 70, 120).round()
    miles = (14 - age / 8 + rng.normal(0, 3, 120)).clip(0.5).round(1)
    price = 90_000 + 140 * area + 8000 * bedrooms - 900 * age - 3500 * miles
    price = (price + rng.normal(0, 18_000, 120)).round(-2)
    return {"area": area, "bedrooms": bedrooms, "age": age, "miles_to_town": miles, "price": price}


def emails(rng: np.random.Generator) -> Columns:
    links, capitals = rng.poisson(3, 200), rng.gamma(3, 4, 200).round(1)
    words = rng.lognormal(5, 0.6, 200).round()
    is_spam = 0.7 * links + 0.3 * capitals - 0.006 * words + rng.logistic(size=200) > 5
    label = np.where(is_spam, "spam", "ham")
    return {"links": links, "percent_capitals": capitals, "words": words, "label": label}


def fruit(rng: np.random.Generator) -> Columns:
    kind = np.repeat([0, 1, 2], 60)
    grams = rng.normal(np.array([165, 120, 190])[kind], 26).round()
    sugar = rng.normal(np.array([12.0, 7.5, 8.5])[kind], 1.5).round(1)
    names = np.array(["apple", "lemon", "orange"])
    return {"grams": grams, "percent_sugar": sugar, "fruit": names[kind]}


def rings(rng: np.random.Generator) -> Columns:
    """A disc inside a ring, which no straight line can split."""
    outer = np.arange(160) % 2
    radius, angle = rng.normal(1 + 1.6 * outer, 0.3), rng.uniform(0, 2 * np.pi, 160)
    east, north = (radius * np.cos(angle)).round(2), (radius * np.sin(angle)).round(2)
    return {"east": east, "north": north, "ring": np.where(outer, "outer", "inner")}


def customers(rng: np.random.Generator) -> Columns:
    group = np.repeat([0, 1, 2], [70, 50, 30])
    visits = rng.normal(np.array([14, 52, 30])[group], 5).clip(1).round()
    basket = rng.normal(np.array([25, 20, 70])[group], 7).clip(2).round(2)
    return {"visits_a_year": visits, "basket": basket}


def servers(rng: np.random.Generator) -> Columns:
    """Healthy machines, and three that are not."""
    latency, load = rng.normal(120, 14, 200).round(1), rng.normal(0.55, 0.07, 200).round(3)
    latency[[17, 88, 151]], load[[17, 88, 151]] = [196, 61, 131], [0.58, 0.31, 0.96]
    return {"latency_ms": latency, "cpu_load": load}


def marks(rng: np.random.Generator) -> Columns:
    """Five exam marks that come from two talents."""
    talents = rng.normal(size=(150, 2))
    effect = np.array([[12, 11, 9, 4, 3], [-3, -2, 1, 10, 9]])
    scores = (60 + talents @ effect + rng.normal(0, 3, (150, 5))).clip(0, 100).round()
    subjects = ("algebra", "physics", "chemistry", "history", "literature")
    return dict(zip(subjects, scores.T, strict=True))


EXAMPLES: dict[str, Callable[[np.random.Generator], Columns]] = {
    "Linear": houses,
    "Logistic": emails,
    "Softmax": fruit,
    "MLP": rings,
    "KMeans": customers,
    "Gaussian": servers,
    "PCA": marks,
}
_BY_TARGET = {"number": houses, "binary": emails, "classes": fruit, None: customers}


def example(model: Model | None = None, **reading: Any) -> Dataset:
    """Return the built-in table that suits a model; for none, the houses."""
    make = houses if model is None else EXAMPLES.get(model.name, _BY_TARGET[model.target])
    data = load_dataset(make(np.random.default_rng(7)), supervised=is_supervised(model), **reading)
    return replace(data, source=f"the built-in {make.__name__} (made up)")


def given_or_example(model: Model | None, X: Any, y: Any = None, **reading: Any) -> Dataset:
    if X is None:
        return example(model, **reading)
    return load_dataset(X, y, supervised=is_supervised(model), **reading)

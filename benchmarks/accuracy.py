"""The classifiers beside logistic regression, gradient boosting and InterpretML's explainable boosting machine (EBM).

Give it a folder of CSV files, plain or gzipped, whose last column is the class:

    python benchmarks/accuracy.py path/to/sets            # accuracy and log-loss in five folds, and with blanks
    python benchmarks/accuracy.py path/to/sets --large    # AUC and time on one split, for two classes

EBM is run with --large if it is installed: pip install interpret-core. Times are those of the processor.
"""

import argparse
import importlib.util
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pgmpy
from harness import Table, describe_machine, show_time
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import pgm_geometry as pg

BLANK_SHARE = 0.3


def with_few_categories(X: pd.DataFrame) -> pd.DataFrame:
    """scikit-learn's boosting takes at most 255 categories, so a column with more is given as its codes."""
    many = [name for name in X.select_dtypes("category") if len(X[name].cat.categories) > 255]
    return X.assign(**{name: X[name].cat.codes for name in many})


MODELS = {
    "default": pg.BayesNetClassifier(),
    "naive Bayes": pg.BayesNetClassifier("naive"),
    "TAN, joint": pg.BayesNetClassifier("tan", objective="joint", bins=5),
    "naive Bayes, joint": pg.BayesNetClassifier("naive", objective="joint", bins=5),
    "logistic regression": make_pipeline(
        make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        ),
        LogisticRegression(max_iter=1000),
    ),
    "gradient boosting": make_pipeline(
        FunctionTransformer(with_few_categories), HistGradientBoostingClassifier(random_state=0)
    ),
}


def read_set(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The features, with text as categories, and the class."""
    data = pd.read_csv(path, keep_default_na=False, na_values=[""])
    X = data.iloc[:, :-1]
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), data.iloc[:, -1]


def cross_validate(model: object, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """For each fold: the accuracy and log-loss, the same with some test cells blank, and the seconds to fit."""
    folds = []
    for fold, (train, test) in enumerate(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)):
        start = time.process_time()
        fitted = clone(model).fit(X.iloc[train], y.iloc[train])
        figures = {"seconds": time.process_time() - start}
        whole, truth = X.iloc[test], y.iloc[test]
        blanked = whole.mask(np.random.default_rng(fold).random(whole.shape) < BLANK_SHARE)
        for prefix, rows in (("", whole), ("blank ", blanked)):
            probabilities = fitted.predict_proba(rows)
            figures[f"{prefix}accuracy"] = np.mean(fitted.classes_[probabilities.argmax(axis=1)] == truth)
            figures[f"{prefix}loss"] = log_loss(truth, probabilities, labels=fitted.classes_)
        folds.append(figures)
    return pd.DataFrame(folds)


def compare_in_folds(paths: list[Path], models: dict[str, object]) -> None:
    """Print each set's accuracy and log-loss, and then the means."""
    results: dict[str, list[pd.DataFrame]] = {name: [] for name in models}
    table = Table("Accuracy, log-loss, and log-loss with blanks, by set", "set", *models)
    for path in paths:
        X, y = read_set(path)
        for name, model in models.items():
            results[name].append(cross_validate(model, X, y))
        means = [sets[-1].mean() for sets in results.values()]
        cells = (f"{mean['accuracy']:.1%}, {mean['loss']:.3f}, {mean['blank loss']:.3f}" for mean in means)
        table.row(path.name.partition(".")[0], *cells)

    with_blanks = f"accuracy, {BLANK_SHARE:.0%} blank", f"log-loss, {BLANK_SHARE:.0%} blank"
    table = Table(f"Means over {len(paths)} sets", "model", "accuracy", "log-loss", *with_blanks, "slowest fit")
    for name, sets in results.items():
        folds = pd.concat(sets)
        mean = folds.mean()
        figures = f"{mean['accuracy']:.1%}", f"{mean['loss']:.3f}", f"{mean['blank accuracy']:.1%}"
        table.row(name, *figures, f"{mean['blank loss']:.3f}", show_time(folds["seconds"].max()))


def compare_on_one_split(paths: list[Path], models: dict[str, object]) -> None:
    """Print the AUC on a held-out quarter of each set and the time to fit, and then the mean and the total."""
    table = Table("AUC and time to fit", "set", *models)
    figures = np.zeros((len(paths), len(models), 2))
    for path, own in zip(paths, figures, strict=True):
        X, y = read_set(path)
        train, test, classes, truth = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
        for position, model in enumerate(models.values()):
            start = time.process_time()
            fitted = clone(model).fit(train, classes)
            seconds = time.process_time() - start
            own[position] = roc_auc_score(truth, fitted.predict_proba(test)[:, 1]), seconds
        table.row(path.name.partition(".")[0], *(f"{auc:.4f}, {show_time(seconds)}" for auc, seconds in own))
    totals = figures.sum(axis=0)
    table.row("mean, total", *(f"{auc / len(paths):.4f}, {show_time(seconds)}" for auc, seconds in totals))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true", help="give the AUC on one split")
    parser.add_argument("--only", nargs="+", choices=[*MODELS, "EBM"], help="run just these models")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.csv*"))
    if not paths:
        parser.error("the folder holds no CSV file")
    warnings.filterwarnings("ignore", "The least populated class")
    pgmpy.config.set_show_progress(False)
    print(describe_machine("numpy", "scipy", "pandas", "scikit-learn", "interpret-core"))

    models = dict(MODELS)
    if arguments.large and importlib.util.find_spec("interpret"):
        from interpret.glassbox import ExplainableBoostingClassifier

        models["EBM"] = ExplainableBoostingClassifier(outer_bags=2, n_jobs=1)  # Other processes would not be timed.
    models = {name: model for name, model in models.items() if name in (arguments.only or models)}
    (compare_on_one_split if arguments.large else compare_in_folds)(paths, models)


if __name__ == "__main__":
    main()

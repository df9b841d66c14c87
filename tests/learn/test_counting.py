import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_geometry as pg
from pgm_geometry.accelerator import load_kernels
from pgm_geometry.learn.counting import pair_counts as counting

each_method = pytest.mark.parametrize(
    ("method", "weighted"),
    [(counting.by_indicators, False), (counting.by_histograms, False), (counting.by_histograms, True)],
)


@pytest.fixture(scope="module", params=["numpy", "numba"])
def kernels(request):
    if request.param == "numpy":
        return None
    pytest.importorskip("numba")
    return load_kernels(counting.KERNELS)


def random_rows(seed, length, sizes, classes, weighted):
    generator = np.random.default_rng(seed)
    lows = [-1 if size == 0 else generator.integers(-1, 1) for size in sizes]
    columns = [generator.integers(low, size, length, dtype=np.int8) for low, size in zip(lows, sizes, strict=True)]
    labels = generator.integers(classes, size=length, dtype=np.int8) if classes > 1 else None
    weights = generator.integers(1, 40, length) / 8 if weighted else None
    return counting.CodedRows(length, columns, sizes, labels, classes, weights)


def plain_counts(rows, *columns):
    """The counts of some columns, by class and then by the state of each."""
    classes = np.zeros(rows.length, dtype=int) if rows.classes is None else rows.classes
    shape = (rows.class_count, *(rows.sizes[column] + 1 for column in columns))
    cells = np.ravel_multi_index([classes, *(rows.columns[column].astype(int) + 1 for column in columns)], shape)
    with_blanks = np.bincount(cells, rows.weights, np.prod(shape)).reshape(shape)
    return with_blanks[(slice(None), *[slice(1, None)] * len(columns))]


def assert_exact(rows, counted):
    state_counts, pair_counts = counted
    columns = range(len(rows.sizes))
    np.testing.assert_array_equal(state_counts, np.hstack([plain_counts(rows, column) for column in columns]))
    for column, block in zip(columns, pair_counts, strict=True):
        later = [plain_counts(rows, column, other) for other in columns[column + 1 :]]
        none = np.zeros((rows.class_count, rows.sizes[column], 0))
        np.testing.assert_array_equal(block, np.concatenate([none, *later], axis=2))


@each_method
@settings(max_examples=35)
@given(
    seed=st.integers(0, 999),
    length=st.sampled_from([0, 1, 63, 64, 65, 300]),
    sizes=st.lists(st.integers(0, 5), min_size=1, max_size=9),
    classes=st.integers(1, 3),
)
def test_every_method_counts_exactly(method, kernels, seed, length, sizes, classes, weighted):
    rows = random_rows(seed, length, sizes, classes, weighted)
    assert_exact(rows, method(rows, kernels))


@pytest.mark.slow
@each_method
@pytest.mark.parametrize(("length", "sizes"), [(600_001, [2, 3, 1, 4, 2]), (2500, [3, 2, 127, 5] * 12)])
def test_counts_across_panels_blocks_and_threads(method, kernels, length, sizes, weighted):
    """The long rows take several steps in each class, and the wide ones several panels. Both use threads."""
    rows = random_rows(0, length, sizes, 2, weighted)
    assert_exact(rows, method(rows, kernels))


@each_method
@pytest.mark.parametrize("sizes", [[2] * 20, [4] * 9, [16] * 5, [1] * 80, [2, 127, 1, 0, 3, 3, 16, 16, 2, 2]])
def test_counts_in_bundles_of_every_size(method, kernels, sizes, weighted):
    rows = random_rows(0, 500 if len(sizes) > 20 else 50_000, sizes, 1, weighted)
    assert_exact(rows, method(rows, kernels))


@each_method
def test_a_frame_without_rows_has_no_classes(method, kernels, weighted):
    nothing = np.zeros(0, dtype=np.int8)
    rows = counting.CodedRows(0, [nothing] * 2, [0, 3], nothing, 0, np.zeros(0) if weighted else None)
    state_counts, pair_counts = method(rows, kernels)
    assert (state_counts.shape, pair_counts[0].shape) == ((0, 3), (0, 0, 3))


@pytest.mark.parametrize("threads", [1, 3, 8])
@pytest.mark.parametrize("height", [1, 6, 7])
def test_any_number_of_threads_share_out_the_compiled_overlaps(threads, height):
    pytest.importorskip("numba")
    ones = np.random.default_rng(0).integers(2, size=(7, 64 * 300), dtype=np.uint8)
    bits, overlaps = np.packbits(ones, axis=1).view(np.uint64), np.zeros((height, 7))
    for thread in range(threads):
        load_kernels(counting.KERNELS).add_overlaps(bits, 0, 300, overlaps, thread, threads)
    np.testing.assert_array_equal(np.triu(overlaps, 1), np.triu(ones[:height].astype(int) @ ones.T, 1))


@pytest.mark.parametrize("has_popcount", [True, False])
def test_counts_stay_exact_past_single_precision(monkeypatch, kernels, has_popcount):
    if not has_popcount:
        monkeypatch.delattr(np, "bitwise_count", raising=False)
    length = 2**24 + 3
    first, second = np.zeros((2, length), dtype=np.int8)
    first[5] = second[-1] = 1
    _, pair_counts = counting.by_indicators(counting.CodedRows(length, [first, second], [2, 2]), kernels)
    assert pair_counts[0].tolist() == [[[2**24 + 1, 1], [1, 0]]]


LEARN_AND_PRINT = """
import sys, numpy as np, pandas as pd, pgm_geometry as pg
from tests.learn.plain import noisy_frame

large = np.random.default_rng(0).integers(2, size=(400, 50_000), dtype=np.int8)
pg.mutual_information(pd.DataFrame(large.T))  # This loads the kernels, which then serve small work too.
print("pgm_geometry.learn.counting.kernels" in sys.modules)
for most_states in (3, 18):
    data = noisy_frame(0, 2000, 8, most_states, blanks=0.05).dropna(subset="a")
    for weights in (None, np.random.default_rng(0).random(len(data))):
        print([(cpd.variables, cpd.values.tolist()) for cpd in pg.learn_tan(data, "a", sample_weight=weights).cpds])
"""


@pytest.mark.slow
def test_models_are_identical_with_and_without_numba():
    pytest.importorskip("numba")

    def run(disabled):
        environment = os.environ | {"NUMBA_DISABLE_JIT": disabled}
        root = Path(__file__).parents[2]
        output = subprocess.check_output([sys.executable, "-c", LEARN_AND_PRINT], env=environment, cwd=root, text=True)
        return output.splitlines()

    compiled, plain = run("0"), run("1")
    assert (compiled[0], plain[0]) == ("True", "False")
    assert len(compiled) == 5 and compiled[1:] == plain[1:]


@pytest.mark.slow
def test_small_work_loads_neither_numba_nor_pgmpy():
    code = (
        "import sys, pandas, pgm_geometry as pg\n"
        "pg.mutual_information(pandas.DataFrame({'a': [0, 1] * 5000, 'b': [0, 1] * 5000}))\n"
        "assert not {'numba', 'pgmpy', 'dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_too_many_counts_are_refused():
    wide = pd.DataFrame({i: pd.Categorical([0, 1], categories=range(1000)) for i in range(25)})
    with pytest.raises(pg.TooLargeError, match=r"25 columns with 25,000 states.*268,435,456.*naive Bayes"):
        pg.learn_chow_liu(wide)
    assert len(pg.learn_naive_bayes(wide.iloc[:, :3], 0).edges) == 2


@pytest.mark.parametrize(("classes", "sizes"), [(2, [3, 2, 40, 5] * 2), (32, [3, 2, 90, 5] * 4)])
def test_numpys_popcount_is_exact_in_one_panel_and_in_several(classes, sizes):
    rows = random_rows(0, 2**13 * classes, sizes, classes, False)
    assert_exact(rows, counting.by_indicators(rows, None))

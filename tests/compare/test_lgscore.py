import numpy as np
import pytest

from foldjury.compare.lgscore import CLASSIC, PAPER, PCONS, lgscore
from foldjury.compare.matrix import all_against_all, plain_overlap
from foldjury.compare.superposition import superpose, transform


def along(n):
    return np.arange(n)[:, None]


def kabsch(x, y):
    u, _, vt = np.linalg.svd((x - x.mean(0)).T @ (y - y.mean(0)))
    u[:, 2] *= np.sign(np.linalg.det(u @ vt))
    return lambda points: (points - x.mean(0)) @ u @ vt + y.mean(0)


def by_definition(x, y, subset, calibration):
    """-log10 P of one subset, straight from the formulas."""
    x, y, members = x.astype(float), y.astype(float), np.flatnonzero(subset)
    squares = np.square(kabsch(x[subset], y[subset])(x[subset]) - y[subset]).sum(1)
    gaps = (np.diff(members) > 1).sum()
    raw = 20 * (
        (1 / (1 + squares / calibration.d0_squared)).sum() - (gaps // 2 if calibration.whole_gap_pairs else gaps / 2)
    )
    size = np.array(float(len(members)))
    return -np.log10(-np.expm1(-np.exp(-(raw - calibration.mu(size)) / calibration.sigma(size))))


def greedy(x, y, calibration):
    """The Pcons program's search: fit on four residues, then take in the pairs within 11 Å while the fit is tight."""
    best = 0.0
    for start in range(0, len(x) - 4, 2):
        subset = np.isin(np.arange(len(x)), range(start, start + 4))
        while not subset.all():
            distances = np.linalg.norm(kabsch(x[subset], y[subset])(x) - y, axis=1)
            if np.sqrt(np.square(distances[subset]).mean()) >= 0.5 * (1 + subset.sum() / 225):
                break
            subset = subset | (distances < 11) | (distances == distances[~subset].min())
            if subset.sum() >= 20:
                best = max(best, by_definition(x, y, subset, calibration))
    return best


@pytest.fixture(scope="module")
def pairs(prediction):
    """Threaded models of one protein, good and bad, where both have a residue."""
    random, found = np.random.default_rng(0), []
    while len(found) < 25:
        a, b = (prediction.models[i].backbone[:, 1] for i in random.choice(len(prediction.models), 2, replace=False))
        if (shared := ~np.isnan(a[:, 0] + b[:, 0])).sum() >= 40:
            found.append((a[shared], b[shared]))
    return found


@pytest.mark.parametrize(
    ("n", "pcons", "paper"),
    [(20, 1.68, 4.03), (50, 3.35, 6.92), (100, 5.35, 11.62), (300, 12.59, 36.51), (500, 19.73, 62.77)],
)
def test_perfect_matches_have_the_published_scores(library, n, pcons, paper):
    x = library.ca(int(library.lengths.argmax()))[:n]
    assert [lgscore(x, x, along(n), c).value for c in (PCONS, CLASSIC, PAPER)] == pytest.approx(
        [pcons, pcons, paper], abs=0.01
    )


@pytest.mark.parametrize("calibration", [PAPER, PCONS, CLASSIC])
def test_the_score_is_that_of_its_subset(pairs, calibration):
    for x, y in pairs:
        found = lgscore(x, y, along(len(x)), calibration)
        assert found.subset.sum() >= 20
        assert found.value == pytest.approx(by_definition(x, y, found.subset, calibration), abs=0.01)


@pytest.mark.parametrize("calibration", [PAPER, PCONS])
def test_subsets_are_more_significant_than_the_greedy_search_finds(pairs, calibration):
    gains = [lgscore(x, y, along(len(x)), calibration).value - greedy(x, y, calibration) for x, y in pairs]
    assert np.mean(gains) > 0
    assert np.mean(np.array(gains) > -0.05) >= 0.8


def test_symmetry_and_rigid_motion(pairs):
    random = np.random.default_rng(1)
    for x, y in pairs:
        turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
        moved = x @ (turn * np.linalg.det(turn)) + random.normal(0, 900, 3)
        scores = [lgscore(*each, along(len(x))).value for each in ((x, y), (y, x), (moved, y))]
        assert np.ptp(scores) < 0.02


def test_a_mirror_image_is_not_a_match(bromodomain):
    x = bromodomain.chain.ca
    assert np.linalg.det(superpose(x * [1, 1, -1], x)[:, :3]) == pytest.approx(1, abs=1e-4)
    assert lgscore(x * [1, 1, -1], x, along(len(x)), PCONS).value < 0.25 * lgscore(x, x, along(len(x)), PCONS).value


@pytest.mark.parametrize("shape", [(0, 0, 0), (3.8, 0, 0), (3.8, 1, 0)])
def test_degenerate_geometry(shape):
    x = (np.stack([np.arange(40), np.arange(40) % 2, np.zeros(40)], 1) * shape).astype(np.float32)
    y = x[:, [1, 2, 0]] + 5
    assert np.allclose(transform(superpose(x, y), x), y, atol=0.05)
    assert lgscore(x, y, along(40)).value == pytest.approx(by_definition(x, x, np.ones(40, bool), PAPER), abs=0.01)


@pytest.mark.parametrize("n", [0, 1, 5, 6, 19])
def test_too_few_residues_score_zero(bromodomain, n):
    x = bromodomain.chain.ca[:n]
    assert lgscore(x, x, along(n)).value == 0


def test_the_matrix_is_its_pairs_on_any_number_of_threads(prediction):
    ca = np.stack([model.backbone[:, 1] for model in prediction.models[::4]])
    one, three = (all_against_all(ca, PCONS, threads=threads) for threads in (1, 3))
    assert np.array_equal(one.support, three.support)
    assert np.array_equal(one.lgscore, one.lgscore.T)
    for b, other in enumerate(ca):
        shared = np.flatnonzero(~np.isnan(ca[0, :, 0] + other[:, 0]))
        assert one.lgscore[0, b] == pytest.approx(
            lgscore(ca[0, shared], other[shared], shared[:, None], PCONS).value, abs=0.02
        )
    assert one.support.sum(1) == pytest.approx(one.overlap.sum(1) - one.overlap.diagonal(), rel=1e-4)
    assert plain_overlap(ca, 5.0).diagonal() == pytest.approx(one.overlap.diagonal(), rel=1e-3)

"""What each example script prints, against figures that are worked out here without the package."""

import itertools
import math
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from pgmpy.inference import VariableElimination
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB, CategoricalNB

from tests.oracles import all_cases, bundled, joint, joint_with_target, states_of

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parent.parent / "examples"
NUMBER = r"(?<![\w.=])[-+]?\d[\d,]*(?:\.\d+)?(?:e-?\d+)?"


@pytest.fixture
def run(request, tmp_path, monkeypatch, capsys):
    """Run the script that the test is named after, in an empty folder. Gives its output and its variables."""
    script = EXAMPLES / f"{request.node.name.removeprefix('test_')}.py"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), "--quick"])
    monkeypatch.syspath_prepend(EXAMPLES)
    variables = runpy.run_path(str(script), run_name="__main__")
    text = re.sub(r"Reference case: .*\n", "", capsys.readouterr().out.replace("−", "-"))
    for name in re.findall(r"[\w-]+\.png", text):
        assert Path(name).read_bytes().startswith(b"\x89PNG")
    return text, variables


def paragraph(text, start):
    """The text after a phrase, up to the next empty line."""
    return text[text.index(start) + len(start) :].strip("\n").split("\n\n")[0]


def numbers(text):
    return [float(word.replace(",", "")) for word in re.findall(NUMBER, text)]


def numbers_after(text, start):
    """The numbers in the rest of the first line that holds a phrase."""
    return numbers(text[text.index(start) + len(start) :].split("\n")[0])


def value(formula, case):
    """A printed polynomial's value in a case."""
    terms = re.findall(r"([-+]?) ?(\d[\d.]*)·?((?:\[.+?\])*)", formula)
    holding = {f"[{variable}={state}]" for variable, state in case.items()}
    return sum(float(sign + size) for sign, size, factors in terms if set(re.findall(r"\[.+?\]", factors)) <= holding)


def near(expected, within=1e-5):
    return pytest.approx(expected, abs=within)


def test_every_script_has_a_test():
    assert [script.name for script in EXAMPLES.glob("[!_]*.py") if f"test_{script.stem}" not in globals()] == []


def test_asia_treatment(run):
    text, _ = run
    asia, findings = bundled("asia"), ["smoke", "xray", "dysp"]
    table, utility = joint(asia), np.array([[-20, -5], [-100, 0]])

    def cases(variables):
        for states in itertools.product(["yes", "no"], repeat=len(variables)):
            case = dict(zip(variables, states, strict=True))
            yield case, joint_with_target(asia, "lung", case, table).to_numpy()

    policy = text.split("\n\n")[0].splitlines()[2:]
    for line, (case, lung) in zip(policy, cases(findings), strict=True):
        treat, wait = utility @ lung / lung.sum()
        assert numbers(line) == near([treat, wait]) and line.split()[-5] == ("yes" if treat > wait else "no")
        assert value(paragraph(text, "from treating:"), case) == near(math.log(80 * lung[0] / (5 * lung[1])))

    patients = paragraph(text, "likelier state:").splitlines()[1:]
    assert [line.split()[-1] for line in patients] == ["yes", "no", "yes"]
    for _, *states, cancer, treat in map(str.split, patients):
        case = {variable: state for variable, state in zip(findings, states, strict=True) if state in ("yes", "no")}
        lung = joint_with_target(asia, "lung", case, table)
        assert float(cancer) == near(lung["yes"] / lung.sum()) and float(cancer) < 0.5
        assert (treat == "yes") == (float(cancer) > 5 / 85)

    def worth(variables):
        return sum((utility @ lung).max() for _, lung in cases(variables))

    informed = {variable: worth([*findings, variable]) for variable in ("asia", "bronc", "tub")}
    for variable, total in (informed | {"lung": -20 * 0.055}).items():
        assert numbers_after(text, f"Knowing {variable} as well") == near([total - worth(findings)], 5e-5)


def test_cancelling_dependencies(run):
    text, _ = run
    b = np.array([[0.1, 0.5], [0.5, 0.9]])
    p = np.einsum("c,ca,bca->cab", [0.3, 0.7], [[0.6, 0.4], [0.4, 0.6]], [1 - b, b])
    naive = np.einsum("ca,cb,c->cab", p.sum(axis=2), p.sum(axis=1), 1 / p.sum(axis=(1, 2)))
    exact, learned = np.log(p[1] / p[0]), np.log(naive[1] / naive[0])
    formula = paragraph(text, "Degree bound 2, degree 1: r =")
    for i, j in np.ndindex(2, 2):
        assert value(formula, {"A": i, "B": j}) == near(exact[i, j])
        assert numbers_after(text, f"A={i}, B={j}") == near([exact[i, j], exact[i, j], learned[i, j]], 5e-4)
    best, counted = (np.where(log_odds > 0, p[1], p[0]).sum() for log_odds in (exact, learned))
    assert numbers_after(text, "accuracy") == near([best, best, counted], 5e-4) and counted < best


def test_decision_polynomial(run):
    text, _ = run
    rain, sprinkler = [[0.8, 0.2], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]]
    wet = np.array([[0.05, 0.9], [0.9, 0.99]])
    p = np.einsum("cr,cs,wrs->cswr", rain, sprinkler, [1 - wet, wet])
    assert "The rule has degree 2" in text
    for c, s, w in np.ndindex(2, 2, 2):
        case = {name: ["no", "yes"][code] for name, code in {"clouds": c, "sprinkler": s, "wet grass": w}.items()}
        for heading, (dry, rained) in {"is positive:": p[c, s, w], "at the sprinkler:": p[c, :, w].sum(axis=0)}.items():
            assert value(paragraph(text, heading), case) == near(math.log(rained / dry))
    interaction = logit(0.99) - 2 * logit(0.9) + logit(0.05)
    assert numbers_after(text, "(wet grass, yes))") == near([2, interaction, 0]) and interaction < 0
    mornings = [p[0, 1, 1], p[0, 0, 1], p[:, :, 1].sum(axis=(0, 1))]
    for line, (dry, rained) in zip(text.splitlines()[-3:], mornings, strict=True):
        assert line.split()[-2] == ("yes" if rained > dry else "no")
        assert numbers(line)[-1] == near(rained / (dry + rained))


def test_digits(run):
    text, script = run
    naive, tan, multinet = (numbers_after(text, f"  {name} ")[0] for name in ("naive", "tan", "multinet"))
    # scikit-learn's naive Bayes, on three bins that are cut in another way.
    peer = cross_val_score(CategoricalNB(min_categories=3), script["X"] // 6, script["y"], cv=script["folds"])
    assert text.startswith("1,797 images") and naive == near(100 * peer.mean(), 2)
    assert min(tan, multinet) > naive + 3
    assert naive < numbers_after(text, "the multinet gets")[0] < multinet


def test_inspect_a_network(run):
    text, script = run
    # From pump.bif: the odds of worn by age, times the weight of 3, and each finding's likelihood ratio.
    age = {"new": 9 / 97, "middling": 36 / 88, "old": 105 / 65}
    vibration = {"light": {"normal": 25 / 95, "high": 75 / 5}, "heavy": {"normal": 10 / 55, "high": 90 / 45}}
    temperature, oil = {"normal": 25 / 75, "warm": 40 / 20, "hot": 35 / 5}, {"clean": 40 / 85, "cloudy": 40 / 15}
    names = ["age", "load", "vibration", "temperature", "oil"]
    finite, forcing = paragraph(text, "above 0:").split("M·")
    odds = {}
    for states in itertools.product(age, vibration, ["normal", "high"], temperature, oil):
        a, load, v, t, o = states
        odds[states] = age[a] * vibration[load][v] * temperature[t] * oil[o]
        assert value(finite, dict(zip(names, states, strict=True))) == near(math.log(odds[states]))
    assert forcing.split() == ["(", "+", "[oil=flakes]", ")"]
    assert "These add nothing: ['noise']" in text and "These interact: [('load', 'vibration')]" in text

    case = {name: script["case"][name] for name in names}
    assert numbers_after(text, "r = ") == near([math.log(odds[tuple(case.values())])], 0.005)
    for name, ratios in {"age": age, "temperature": temperature}.items():
        marginal = VariableElimination(script["model"]).query([name], show_progress=False)
        mean = sum(marginal.get_value(**{name: state}) * math.log(ratio) for state, ratio in ratios.items())
        share = math.log(ratios[case[name]]) - mean
        assert numbers_after(text, f"\n{name} ") == near([share], 0.005)

    def settles(kept):
        return all(x > 1 for states, x in odds.items() if all(states[names.index(v)] == case[v] for v in kept))

    reason = re.findall(r"'(\w+)':", paragraph(text, "settle it:").splitlines()[0])
    assert settles(reason) and not any(map(settles, itertools.combinations(reason, len(reason) - 1)))
    [change] = re.findall(r"'(\w+)': '(\w+)'", paragraph(text, "would change it:"))
    assert change[0] != "age" and odds[tuple((case | dict([change])).values())] < 1
    assert "bearing" in Path("pump.html").read_text(encoding="utf-8")


def test_learn_structure(run):
    text, _ = run
    asia = bundled("asia")
    table, nodes = joint(asia), list(asia.nodes)

    def entropy(*variables):
        p = table.sum(axis=tuple(axis for axis, node in enumerate(nodes) if node not in variables))
        return -(p[p > 0] * np.log2(p[p > 0])).sum()

    edges = re.findall(r"(\w+) -> (\w+) +([\d.]+) bits(.*)", text)
    assert sorted(child for _, child, _, _ in edges) == sorted(set(nodes) - {"smoke"})
    for parent, child, bits, note in edges:
        assert float(bits) == near(entropy(parent) + entropy(child) - entropy(parent, child), 0.03)
        assert bool(note) != (asia.has_edge(parent, child) or asia.has_edge(child, parent))
        assert not note or float(bits) < 0.01

    # A tenth of the cells are blank, so a row carries a little less than the network's whole entropy.
    fits = paragraph(text, "new patients:")
    (_, tree), (_, forest), (count, truth) = (numbers_after(fits, name) for name in ("tree", "forest", "network"))
    whole = entropy(*nodes) * math.log(2)
    assert count == 8 and 0.85 * whole < -truth < whole
    assert truth - 0.1 < min(tree, forest) <= max(tree, forest) < truth

    lung = joint_with_target(asia, "lung", {"smoke": "yes", "xray": "yes"}, table)
    by_tree, by_truth = numbers(paragraph(text, "own inference:"))
    assert by_truth == near(lung["yes"] / lung.sum(), 5e-4) and by_tree == near(by_truth, 0.08)


def accuracies(text, title, *learners):
    return [np.array(numbers_after(paragraph(text, f"{title}: accuracy"), name)) for name in learners]


def test_more_data(run):
    text, _ = run
    assert numbers_after(text, "training rows") == [30, 1000]
    for title in ("Independent", "Weakly dependent", "Strongly dependent"):
        best, *learned = accuracies(text, title, "best possible", "naive Bayes", "TAN", "decision tree")
        assert (np.array(learned) > 50).all() and (np.array(learned) < best + 1).all()
    # Each of the two classifiers nears the best possible accuracy where it is the true model.
    best, naive, tan = accuracies(text, "Independent", "best possible", "naive Bayes", "TAN")
    assert naive[0] > tan[0] and naive[1] == near(best[1], 1.5)
    best, naive, tan = accuracies(text, "Strongly dependent", "best possible", "naive Bayes", "TAN")
    assert tan[1] == near(best[1], 1.5) and naive[1] < tan[1] - 5
    naive, tan, tree = accuracies(text, "Handwritten digits", "naive Bayes", "TAN", "decision tree")
    assert naive[0] > tan[0] > tree[0] and tan[1] > naive[1] > tree[1]


def test_more_observations(run):
    text, _ = run
    assert numbers_after(text, "\nobservations") == [2, 8, 64]
    # Conjecture 1 fails where the observations are independent, and holds in the other two worlds.
    best, naive = accuracies(text, "Independent", "best possible", "naive Bayes")
    assert naive == near(best, 1.5) and naive[0] < naive[1] < naive[2]
    best, naive = accuracies(text, "Each depends on the last", "best possible", "naive Bayes")
    assert best[2] > 99 and best[2] - naive[2] > max(5, best[0] - naive[0])
    # A plane takes 9 of the 256 degrees of freedom of 8 bits, and the rest are noise to it.
    [naive] = accuracies(text, "A random dichotomy", "naive Bayes")
    assert naive[0] > naive[1] == near(100 * norm.cdf(math.sqrt(9 / 247)), 4)


def test_oil_wildcatter(run):
    text, _ = run
    prior, reward = np.array([0.5, 0.3, 0.2]), np.array([-70, 50, 200])
    results = {"closed": [0.1, 0.3, 0.5], "open": [0.3, 0.4, 0.4], "diffuse": [0.6, 0.3, 0.1]}
    tested = -10 + sum(max(0, prior * likelihood @ reward) for likelihood in results.values())
    assert numbers_after(text, "strategy is worth") == near([tested]) == [22.5]
    assert numbers_after(paragraph(text, "Test?"), " yes") == near([tested, prior @ reward])
    for result, likelihood in results.items():
        gain = np.average(reward, weights=prior * likelihood)
        assert re.search(rf"{result} +{'yes' if gain > 0 else 'no'} ", text)
        assert numbers_after(text, result) == near([gain - 10, -10])
        assert value(paragraph(text, "is positive:"), {"result": result}) == near(gain, 1e-4)
    assert numbers_after(text, "would add") == near([prior @ np.maximum(reward, 0) - tested])


def test_random_dichotomies(run):
    text, _ = run
    rows = map(numbers, paragraph(text, "as printed").splitlines())
    for (n, count, fraction, bound, printed), muroga in zip(rows, [4, 14, 104, 1882], strict=True):
        n = int(n)
        assert count == muroga and fraction == pytest.approx(muroga / 2**2**n, rel=0.02)
        assert bound == 2 * sum(math.comb(2**n - 1, i) for i in range(n + 1)) >= count
        assert printed == bound / 2 - 1 and (printed < count) == (n <= 3)
    sizes, _, *rows = map(numbers, paragraph(text, "for each n:").splitlines())
    degrees, counts = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    assert sizes == list(range(2, 9)) and (counts.sum(axis=0) == 10).all()
    assert degrees @ counts / 10 == near(np.array(sizes) / 2, 0.5)  # Section 5.2's conjecture.


def test_review_a_network(run):
    text, script = run
    observed, weights = list(script["new"].observed), np.array([3, 1])
    states = states_of(script["draft"])
    cases = all_cases({variable: states[variable] for variable in observed})
    draft, corrected = (
        np.array([joint_with_target(script[name], "bearing", case) for case in cases])
        for name in ("draft", "corrected")
    )
    before, after = (draft * weights).argmax(axis=1), (corrected * weights).argmax(axis=1)
    assert numbers_after(text, "right with probability") == near([draft[np.arange(len(cases)), before].sum()], 5e-5)
    assert numbers_after(text, "the decision with probability") == near([draft[before != after].sum()], 5e-5)
    # From warm to hot, the draft's likelihood ratio falls from 0.7 / 0.2 to 0.05 / 0.05.
    assert f"temperature {math.log(3.5):.3f} True hot" in " ".join(text.split()) and "after the edit: 0" in text
    alike = np.array([script["case"].items() <= case.items() for case in cases])
    stays = corrected[alike & (after == 0)].sum() / corrected[alike].sum()
    assert "taken as worn" in text and numbers_after(text, "is seen, with probability") == near([stays], 5e-5)


def test_spam_filter(run):
    text, script = run
    peer = BernoulliNB().fit(script["counts"], ["spam"] * 8 + ["ham"] * 8)
    ham, spam = np.exp(peer.feature_log_prob_)
    weights = {word: weight for word, weight in zip(script["words"], logit(spam) - logit(ham), strict=True) if weight}
    printed = {word: float(weight) for weight, word in map(str.split, paragraph(text, "present:").splitlines())}
    assert printed == near(weights, 0.005)
    assert numbers_after(text, "spam are") == near([np.log((1 - spam) / (1 - ham)).sum()], 0.005)
    for message, label in {"Click now for a cash prize": "spam", "Free for lunch on Monday?": "ham"}.items():
        *addends, total, probability = numbers(paragraph(text, message))
        expected = peer.predict_proba(script["vectorizer"].transform([message]))[0, 1]
        assert probability == near(expected, 5e-4) and expit(total) == near(expected, 2e-3)
        assert sum(addends) == near(total, 0.03) and f"{label}, with" in paragraph(text, message)


def test_update_a_network(run):
    text, _ = run
    draft, updated, true = map(float, re.findall(r"log-loss ([\d.]+)", text))
    assert abs(updated - true) < 0.01 < (draft - true) / 3
    assert set(re.findall(r"^P\((\w+)=", text, re.M)) == {"temperature", "oil"} and "contradict none" in text


def test_xor_diagram(run):
    text, _ = run
    cases = list(itertools.product((0, 1), repeat=2))
    assert [value(paragraph(text, "has degree 2:"), {"O1": a, "O2": b}) for a, b in cases] == [-1, 1, 1, -1]
    policy = [line.split()[-5] for line in paragraph(text, "O1 O2").splitlines()[1:]]
    assert policy == ["X" if a != b else "not-X" for a, b in cases]
    assert text.endswith("EU(X) - EU(not-X) = 0\n")

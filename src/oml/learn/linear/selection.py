"""Forward selection of a model's terms, and backward pruning.

Each round takes the sums of all candidates in one pass, and adds as many as it can on that
quadratic model, which is exact for a quantity. Products are first screened on the sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from oml.learn.linear.design import Design, Role
from oml.learn.linear.likelihood import Likelihood, Sums, row_derivatives
from oml.learn.linear.matrix import Matrix
from oml.learn.linear.solving import Solution, Stop, inverse, least_squares, newton, penalised
from oml.learn.linear.terms import Term, all_terms, multiplied_out, term_values

Criterion = Literal["AIC", "SBIC", "RIC", "ALPHA_INV"]

_ALPHA = 0.05
_MOST_ROUNDS = 12
_PRODUCTS_IN_A_ROUND = 60
# Up to so many columns, two can be multiplied though neither is in the model.
_FEW_COLUMNS = 200
_PARENTS_AT_ONCE = 32
# A product of levels that fewer rows of the sample have would fit those rows' noise.
_FEWEST_ROWS = 20
# Less of a column's square than this, beyond the model's terms, makes it aliased.
_LEFT_OVER = 1e-8
# A ridge, in rows, while terms for classes are chosen. Without it, the score test overrates a
# cell of one or two rows, and the Wald test drops a term that separates the classes.
_STEADYING = 0.25
_ROUGHLY = Stop(30, 1e-4)


@dataclass(frozen=True)
class Search:
    criterion: Criterion
    most_terms: int
    # The most factors in a term.
    degree: int
    # Whether a category's levels come and go together.
    by_block: bool
    prune: bool


def select(
    model: Likelihood, design: Design, sample: Matrix, intercept: float, search: Search
) -> dict[Term, float]:
    """The chosen terms, with coefficients to start from."""
    selector = _Selector(model, design, sample, search)
    chosen = selector.refit({(): intercept})
    for _ in range(_MOST_ROUNDS):
        if not (added := selector.additions(chosen)):
            break
        chosen = selector.refit(chosen | dict.fromkeys(added, 0.0))
    while search.prune and (dropped := selector.insignificant()):
        chosen = selector.refit({t: value for t, value in chosen.items() if t not in dropped})
    return chosen


def laid_out(
    model: Likelihood, n_columns: int, chosen: dict[Term, float], further: Sequence[Term] = ()
) -> tuple[Likelihood, np.ndarray, np.ndarray]:
    """The model with these terms' products, its coefficients, and which of its terms are chosen."""
    products = sorted({t for t in (*chosen, *further) if len(t) > 1}, key=lambda t: (len(t), t))
    terms = all_terms(n_columns, products)
    coefficients = np.array([chosen.get(term, 0.0) for term in terms])
    active = np.array([term in chosen for term in terms])
    return replace(model, products=tuple(products)), coefficients, active


class _Selector:
    _solution: Solution
    _terms: list[Term]

    def __init__(self, model: Likelihood, design: Design, sample: Matrix, search: Search) -> None:
        self._model, self._design, self._sample, self._search = model, design, sample, search
        self._ridge = 0.0 if model.is_linear else _STEADYING * sample.weights.mean()
        self._features = design.column_features
        self._is_level = design.column_codes >= 0
        self._is_factor = np.append(False, design.roles[self._features[1:]] != Role.WORD)
        self._least_deviance: float | None = None

    def refit(self, chosen: dict[Term, float]) -> dict[Term, float]:
        model, start, active = laid_out(self._model, self._design.n_columns, chosen)
        if model.is_linear:
            sums = model.at(start, "expected")
            found = least_squares(model, start, sums, self._penalty(len(start)), active)
        else:
            found = newton(model, start, self._penalty(len(start)), active, _ROUGHLY)
        if self._least_deviance is None:
            # What is left of an exact fit is rounding, which no term should be chosen to explain.
            self._least_deviance = max(1e-12 * found.sums.deviance, np.finfo(float).tiny)
        self._solution, self._terms = found, all_terms(self._design.n_columns, model.products)
        return {self._terms[at]: found.coefficients[at] for at in np.flatnonzero(active)}

    def _penalty(self, n_terms: int) -> np.ndarray:
        return self._ridge * (np.arange(n_terms) > 0)

    def _needs(self, term: Term) -> list[Term]:
        """What comes with a term, lowest first, so that the model is the same in any units."""
        needed = set(multiplied_out(self._design, term)) - {()}
        for (column,) in [t for t in needed if len(t) == 1 and self._search.by_block]:
            if self._is_level[column]:
                needed |= {
                    (int(c),) for c in np.flatnonzero(self._features == self._features[column])
                }
        return sorted(needed, key=lambda t: (len(t), t))

    def additions(self, chosen: dict[Term, float]) -> list[Term]:
        n_columns, search = self._design.n_columns, self._search
        most = min(search.most_terms, self._model.n_rows - 2) + 1
        if len(chosen) >= most:
            return []
        products, n_products = self._promising(chosen) if search.degree > 1 else ([], 0)
        further = [term for product in products for term in self._needs(product)]
        model, coefficients, active = laid_out(self._model, n_columns, chosen, further)
        terms = all_terms(n_columns, model.products)
        sweep = _Sweep(model.at(coefficients, "expected"), self._ridge)
        for at in np.flatnonzero(active).tolist():
            sweep.enter(at)
        place = {term: at for at, term in enumerate(terms)}
        added: list[Term] = []
        groups = {tuple(place[t] for t in self._needs(term)) for term in terms[1:]}
        n_candidates = max(2, len(groups) + n_products - len(products))
        while True:
            n_terms = len(chosen) + len(added)
            options, gains = sweep.options(groups, most - n_terms)
            if not options:
                return added
            sizes = np.array([len(option) for option in options])
            if model.is_linear:
                before, after = (
                    np.maximum(sweep.deviance - lost, self._least_deviance or 0)
                    for lost in (0, gains)
                )
                gains = model.n_rows * np.log(before / after)
            worth = gains - self._price(sizes, n_terms, n_candidates)
            # Equal candidates differ by rounding, which must not choose between them.
            best = int(np.argmax(worth >= worth.max() - 1e-7 * np.abs(gains).max()))
            if worth[best] <= 0:
                return added
            added += [terms[at] for at in options[best] if sweep.enter(at)]

    def _price(self, sizes: np.ndarray, n_terms: int, n_candidates: int) -> np.ndarray:
        """The fall in deviance that so many more coefficients must bring."""
        from scipy.special import chdtri

        if self._search.criterion == "ALPHA_INV":
            # Each term that is found earns more chance of error, to spread over the candidates.
            level = _ALPHA * min(1, n_terms / n_candidates)
            return chdtri(np.arange(1, sizes.max() + 1), level)[sizes - 1]
        each = {"AIC": 2, "SBIC": np.log(self._model.n_rows), "RIC": 2 * np.log(n_candidates)}
        return each[self._search.criterion] * sizes

    def _promising(self, chosen: dict[Term, float]) -> tuple[list[Term], int]:
        """The products that go best with the sample's residuals, and how many were tried."""
        sample, model, n_columns = self._sample, self._model, self._design.n_columns
        parents = {term for term in chosen if 0 < len(term) < self._search.degree}
        parents |= set(all_terms(n_columns, ())[1:]) if n_columns <= _FEW_COLUMNS else set()
        usable = sorted(term for term in parents if self._is_factor[list(term)].all())
        plain = np.array([chosen.get(term, 0.0) for term in all_terms(n_columns, ())])
        scores, products = sample.times(plain), [term for term in chosen if len(term) > 1]
        for some in _in_parts(products):
            scores += np.array([chosen[term] for term in some]) @ term_values(sample, some)
        _, slopes, bends = row_derivatives(
            model.link, model.modelled, scores, sample.labels, "expected"
        )
        squares = Matrix(sample.layout, sample.rows.copy())
        np.square(squares.numbers, out=squares.numbers)
        fewest = min(_FEWEST_ROWS, len(sample.rows) // 10)
        merits: dict[Term, float] = {}
        for some in _in_parts(usable):
            values = term_values(sample, some)
            pulls = sample.transposed_times((values * (sample.weights * slopes)).T)
            sizes = squares.transposed_times((values**2 * (sample.weights * bends)).T)
            supported = squares.transposed_times((values != 0).T) >= fewest
            for parent, pull, size, fits in zip(some, pulls.T, sizes.T, supported.T, strict=True):
                taken = self._features[[column for column in parent if self._is_level[column]]]
                fits &= self._is_factor & ~np.isin(self._features, taken) & (size > 0)
                found = (pull[fits] ** 2 / (size[fits] + self._ridge)).astype(np.float32)
                terms = (tuple(sorted((*parent, c))) for c in np.flatnonzero(fits).tolist())
                merits.update(zip(terms, found.tolist(), strict=True))
        ranked = sorted(merits.keys() - chosen.keys(), key=lambda term: (-merits[term], term))
        return ranked[:_PRODUCTS_IN_A_ROUND], len(ranked)

    def insignificant(self) -> set[Term]:
        """Of the last fit: the weakest term that no other needs, again and again."""
        from scipy.special import chdtrc, fdtrc

        found, model = self._solution, self._model
        information = penalised(found.sums.hessian, self._penalty(len(found.active)), found.active)
        covariance = inverse(information)
        if covariance is None:
            return set()
        terms = [self._terms[at] for at in np.flatnonzero(found.active)]
        place, values = (
            {term: at for at, term in enumerate(terms)},
            found.coefficients[found.active],
        )
        needs = {term: [t for t in self._needs(term) if t in place] for term in terms[1:]}
        deviance, dropped = max(found.sums.deviance, self._least_deviance or 0), set()
        while needs:
            held = {t for term, needed in needs.items() for t in needed if len(t) < len(term)}
            blocks = {(term,) if len(term) > 1 else tuple(needs[term]) for term in needs}
            groups = [[place[t] for t in b] for b in sorted(blocks) if held.isdisjoint(b)]
            walds = _quadratic_forms(values, covariance, groups)
            sizes, freedom = np.array(list(map(len, groups))), model.n_rows - len(needs) - 1
            if model.is_linear:
                p_values = fdtrc(sizes, freedom, walds / sizes / (deviance / freedom))
            else:
                p_values = chdtrc(sizes, walds)
            if not p_values.max() > _ALPHA:
                break
            deviance += walds[p_values.argmax()]
            for at in groups[p_values.argmax()]:
                share = covariance[at] / covariance[at, at]
                values, covariance = (
                    values - share * values[at],
                    covariance - np.outer(share, covariance[at]),
                )
                dropped.add(terms[at])
                del needs[terms[at]]
        return dropped


class _Sweep:
    """A quadratic model of the deviance, with the entered terms always at their best."""

    def __init__(self, sums: Sums, ridge: float) -> None:
        self.deviance, self._gradient = sums.deviance, sums.gradient.copy()
        self._hessian, self._ridge = np.asfortranarray(sums.hessian), ridge
        self._floors = _LEFT_OVER * sums.hessian.diagonal()

    def enter(self, at: int) -> bool:
        """False, and no change, if the term is aliased."""
        from scipy.linalg.blas import dger

        column, pivot, pull = self._hessian[:, at].copy(), self._hessian[at, at], self._gradient[at]
        if pivot <= self._floors[at]:
            return False
        self.deviance -= pull**2 / pivot
        self._gradient -= column * (pull / pivot)
        dger(-1 / pivot, column, column, a=self._hessian, overwrite_a=True)
        return True

    def options(
        self, groups: set[tuple[int, ...]], room: int
    ) -> tuple[list[tuple[int, ...]], np.ndarray]:
        """What is left of each group that has room, and what it would take off the deviance."""
        is_open = (self._hessian.diagonal() > self._floors).tolist()
        left = {tuple(at for at in group if is_open[at]) for group in groups}
        options = sorted(group for group in left if 0 < len(group) <= room)
        ridge = self._floors + self._ridge
        return options, _quadratic_forms(self._gradient, self._hessian, options, ridge)


def _quadratic_forms(
    vector: np.ndarray,
    matrix: np.ndarray,
    groups: Sequence[Sequence[int]],
    ridge: np.ndarray | None = None,
) -> np.ndarray:
    """v' inverse(M + diag(ridge)) v within each group of places."""
    sizes, forms = np.array(list(map(len, groups)), int), np.empty(len(groups))
    for size in np.unique(sizes):
        which = np.flatnonzero(sizes == size)
        places = np.array([groups[at] for at in which.tolist()])
        blocks, parts = matrix[places[:, :, None], places[:, None, :]], vector[places]
        if ridge is not None:
            blocks += ridge[places, None] * np.eye(size)
        forms[which] = (np.linalg.solve(blocks, parts[..., None])[..., 0] * parts).sum(axis=1)
    return forms


def _in_parts(terms: list[Term]) -> list[list[Term]]:
    return [terms[at : at + _PARENTS_AT_ONCE] for at in range(0, len(terms), _PARENTS_AT_ONCE)]

"""What every estimator shares: reading its input, matching genes by name, and being saved."""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from .._support.errors import InputError
from .._support.matrix import Matrix, as_floats, is_lazy
from .._support.messages import examples
from .._support.parameters import as_seed
from .._version import __version__
from ._state import FORMAT_VERSION, State, check_format, plain, read_state, write_state

_OPTIONAL = {"feature_names_in_", "_provenance"}


class Model(BaseEstimator):
    """An estimator that can be saved. `_stored` names the fitted attributes of its file format."""

    _stored: ClassVar[tuple[str, ...]] = ()
    _fewest_genes: ClassVar[int] = 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._stored)

    @property
    def provenance(self) -> State:
        """What is known of the data that it was fitted on, such as their layer. It is saved with the model."""
        return dict(vars(self).get("_provenance", {}))

    @provenance.setter
    def provenance(self, entries: State) -> None:
        self._provenance = plain(entries)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a versioned file without pickles, for :func:`genonorm.load_model`."""
        write_state(self.to_state(), path)

    def to_state(self) -> State:
        """The fitted model as a tree of dicts, arrays and scalars: what its file and ``uns`` hold."""
        check_is_fitted(self)
        fitted = {name: getattr(self, name) for name in ("n_features_in_", *self._stored)}
        fitted["feature_names_in_"] = getattr(self, "feature_names_in_", None)
        fitted["_provenance"] = self.provenance or None
        params = self.get_params(deep=False)
        if not isinstance(params.get("cv"), int | np.integer):
            params.pop("cv", None)  # a splitter is code, which the file never holds
        if "rng" in params and not isinstance(params["rng"], int | np.integer):
            del params["rng"]  # a Generator's state has moved on, so it could not repeat the fit
        elif "rng" in params:
            params["rng"] = as_seed(params["rng"])
        header = {"format_version": FORMAT_VERSION, "version": __version__, "estimator": type(self).__name__}
        return dict(plain(header | {"params": params, "fitted": fitted}))

    def _read(self, X: Any, fewest_genes: int) -> Matrix:
        if isinstance(X, Matrix):
            return X
        if is_lazy(X):
            return Matrix(as_floats(X))
        values = check_array(
            unmasked(X),
            accept_sparse=["csr", "csc"],
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            ensure_min_features=fewest_genes,
            estimator=self,
        )
        if not isinstance(X, pd.DataFrame):
            return Matrix(as_floats(values)).finite()
        genes = pd.Index([str(name) for name in X.columns], dtype=object)  # numbers too: Entrez IDs are names
        return Matrix(as_floats(values), X.index, genes).finite()

    def _training_matrix(self, X: Any) -> Matrix:
        return self._read(X, self._fewest_genes)

    def _remember_genes(self, matrix: Matrix) -> None:
        """Call this last in a fit, so that one that fails leaves the earlier fit whole."""
        self.n_features_in_ = matrix.shape[1]
        for name in _OPTIONAL:
            self.__dict__.pop(name, None)
        if matrix.genes is not None:
            self.feature_names_in_ = matrix.genes.to_numpy(object)

    def matched(self, X: Any) -> Matrix:
        """New samples as the model reads them: with the fitted genes, in the fitted order."""
        check_is_fitted(self)
        matrix = self._read(X, 1)
        if hasattr(self, "feature_names_in_"):
            matrix = matrix.with_genes(self.feature_names_in_)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Fit and apply on named genes to match them by name."
            )
        return matrix


class BinaryClassifier(ClassifierMixin):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def unmasked(values: Any) -> Any:
    """A masked array with NaN under its mask, which NumPy and scikit-learn would drop. Any other as it is."""
    if not isinstance(values, np.ma.MaskedArray) or not np.ma.is_masked(values):
        return values
    numeric = values.dtype.kind in "biuf"
    return np.ma.filled(
        values.astype(np.float32 if values.dtype == np.float32 else float if numeric else object), np.nan
    )


def two_classes(y: Any, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and y as +1 for the second and -1 for the first."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else unmasked(y), warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"y has {len(labels):,} labels for {n_samples:,} samples.")
    if pd.isna(labels).any() or (labels.dtype.kind == "f" and np.isinf(labels).any()):
        raise ValueError("y has missing (NaN) or infinite labels. Fit on the labelled samples only.")
    if labels.dtype == object and pd.api.types.infer_dtype(labels) == "boolean":
        labels = labels.astype(bool)
    check_classification_targets(labels)
    classes, sizes = np.unique(labels, return_counts=True)
    if len(classes) > 2:
        raise ValueError(f"Only binary classification is supported. y has the classes {examples(classes)}.")
    if len(classes) < 2:
        raise ValueError(f"y has one class, {examples(classes)}, and two are needed.")
    if sizes.min() < 2:
        raise ValueError(
            f"The class {examples(classes[sizes < 2])} has 1 sample, and each needs at least two."
        )
    return classes, np.where(labels == classes[1], 1.0, -1.0)


def restore(state: State, source: str) -> Any:
    """The estimator whose `to_state()` this is."""
    models = import_module("genonorm.models")
    try:
        check_format(state, source)
        if state["estimator"] not in models.__all__:
            raise ValueError(f"{source} holds an unknown kind of model, {state['estimator']!r}.")
        model = getattr(models, state["estimator"])(**plain(state["params"]))
        fitted = state["fitted"]
        optional = fitted.keys() & _OPTIONAL
        vars(model).update(
            plain({name: fitted[name] for name in ("n_features_in_", *model._stored, *optional)})
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source} is not a whole genonorm model ({error!r}). Fit or save it again."
        ) from error
    return model


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a model written by ``model.save``. No code from the file is run.

    Parameters
    ----------
    path
        The model file.

    Returns
    -------
    The fitted estimator, one of :mod:`genonorm.models`.

    Examples
    --------
    >>> import genonorm as gn
    >>> gn.models.QuantileNormalizer().fit([[1.0, 2.0, 6.0], [5.0, 3.0, 4.0]]).save("target.npz")
    >>> gn.load_model("target.npz").target_
    array([2. , 3. , 5.5])
    """
    return restore(read_state(path), str(path))

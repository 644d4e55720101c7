"""The models that are compared, each on one thread and otherwise at its defaults.

Each function takes a frame and a target, and returns the fitted model. `prepare` gives each
library the frame in the form that it reads best, before the clock starts.
"""

import time

import numpy as np
from sklearn import ensemble

import sapwood

#: CatBoost is left out of a table on which it is on course to take more CPU seconds than this.
PATIENCE = 85


class TooSlow(Exception):
    pass


def prepare(library, X):
    X = X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)
    codes = {name: column.cat.codes for name, column in X.select_dtypes("category").items()}
    if library == "scikit-learn":
        return X.assign(**codes).to_numpy(np.float32)
    if library == "CatBoost":  # It takes no missing category, so -1 stands for one.
        return X.assign(**{name: code.astype("category") for name, code in codes.items()})
    return X


def by_task(module, stem, y):
    return getattr(module, stem + ("Classifier" if y.dtype.kind == "i" else "Regressor"))


def fit_lightgbm(X, y):
    import lightgbm

    return by_task(lightgbm, "LGBM", y)(n_jobs=1, verbose=-1, random_state=0).fit(X, y)


def fit_lightgbm_stopped(X, y):
    """Up to 2,000 rounds at a rate of 0.05, until a fifth of the rows gain nothing for 50."""
    import lightgbm

    order = np.argsort(y, kind="stable") if y.dtype.kind == "i" else np.arange(len(y))
    held = np.argsort(order) % 5 == 4
    if y.dtype.kind == "i":
        held &= np.isin(y, y[~held])
    model = by_task(lightgbm, "LGBM", y)(
        n_estimators=2000, learning_rate=0.05, n_jobs=1, verbose=-1, random_state=0
    )
    stopping = lightgbm.early_stopping(50, verbose=False)
    return model.fit(X[~held], y[~held], eval_set=[(X[held], y[held])], callbacks=[stopping])


def fit_catboost(X, y):
    import catboost

    class Watch:
        start, gave_up = None, False

        def after_iteration(self, info):
            self.start = self.start or time.process_time()
            if info.iteration == 51:  # a twentieth of its 1,000 rounds
                self.gave_up = 20 * (time.process_time() - self.start) > PATIENCE
            return not self.gave_up

    model = by_task(catboost, "CatBoost", y)(thread_count=1, verbose=0, allow_writing_files=False)
    watch = Watch()
    model.fit(X, y, cat_features=list(X.select_dtypes("category")), callbacks=[watch])
    if watch.gave_up:
        raise TooSlow
    return model


MODELS = {
    "tuned": lambda X, y: by_task(sapwood, "TunedForest", y)(random_state=0).fit(X, y),
    "default": lambda X, y: by_task(sapwood, "RandomForest", y)(random_state=0).fit(X, y),
    "scikit-learn": lambda X, y: by_task(ensemble, "RandomForest", y)(random_state=0).fit(X, y),
    "LightGBM": fit_lightgbm,
    "LightGBM, stopped early": fit_lightgbm_stopped,
    "CatBoost": fit_catboost,
}

"""Runs scikit-learn and SciPy on NumPy's arrays and on ours. Prints how many uses agreed, or fails at the first."""
# ruff: noqa: E501

import warnings

import ndengine as nd
import numpy as np
import scipy
import sklearn

USES = """
sk.decomposition.PCA(2, svd_solver="full").fit_transform(X)
sk.decomposition.PCA(2, svd_solver="covariance_eigh").fit(X).transform(X)
sk.decomposition.PCA(2, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0).fit_transform(X)
sk.decomposition.PCA(3, svd_solver="full").fit(X).score_samples(X)
sk.linear_model.Ridge(solver="svd").fit(X, t).predict(X); sk.linear_model.RidgeCV().fit(X, t).predict(X)
sk.linear_model.RidgeClassifier(solver="svd").fit(X, c).predict(X)
sk.linear_model.RidgeClassifierCV().fit(X, c).predict(X)
sk.linear_model.LogisticRegression().fit(X, c).predict_proba(X); sk.linear_model.PoissonRegressor().fit(X, u).predict(X)
sk.discriminant_analysis.LinearDiscriminantAnalysis().fit(X, c).predict_proba(X)
sk.discriminant_analysis.LinearDiscriminantAnalysis().fit(X, c).transform(X)**2
sk.naive_bayes.GaussianNB().fit(X, c).predict_proba(X)
sk.mixture.GaussianMixture(2, init_params="random", random_state=0).fit(X).predict_proba(X)
sk.mixture.GaussianMixture(2, covariance_type="diag", init_params="random_from_data", random_state=0).fit(X).score_samples(X)
sk.mixture.GaussianMixture(2, covariance_type="tied", init_params="random", random_state=0).fit(X).means_
sk.preprocessing.StandardScaler().fit_transform(X); sk.preprocessing.MinMaxScaler().fit_transform(X)
sk.preprocessing.MaxAbsScaler().fit_transform(X); sk.preprocessing.Normalizer().fit_transform(X)
sk.preprocessing.Binarizer().fit_transform(X); sk.preprocessing.PolynomialFeatures().fit_transform(X)
sk.preprocessing.LabelEncoder().fit_transform(c); sk.preprocessing.KernelCenterer().fit_transform(X@X.T)
sk.preprocessing.LabelBinarizer().fit_transform(c)
sk.kernel_approximation.Nystroem(n_components=10, random_state=0).fit_transform(X)
sk.model_selection.train_test_split(X, t, random_state=0)[0]
sk.model_selection.cross_val_predict(sk.linear_model.Ridge(solver="svd"), X, t)
sk.model_selection.GridSearchCV(sk.linear_model.Ridge(solver="svd"), {"alpha":[.1, 1]}).fit(X, t).predict(X)
sk.pipeline.make_pipeline(sk.preprocessing.MinMaxScaler(), sk.decomposition.PCA(2, svd_solver="full")).fit_transform(X)
sk.metrics.accuracy_score(c, p); sk.metrics.r2_score(t, u); sk.metrics.mean_squared_error(t, u)
sk.metrics.mean_absolute_error(t, u); sk.metrics.median_absolute_error(t, u); sk.metrics.f1_score(c, p, average="macro")
sk.metrics.precision_score(y, q); sk.metrics.confusion_matrix(c, p); sk.metrics.log_loss(y, u)
sk.metrics.brier_score_loss(y, u); sk.metrics.roc_curve(y, u); sk.metrics.precision_recall_curve(y, u)
sk.metrics.balanced_accuracy_score(c, p); sk.metrics.explained_variance_score(t, u); sk.metrics.cohen_kappa_score(c, p)
sk.metrics.max_error(t, u)
sk.metrics.pairwise.cosine_similarity(X); sk.metrics.pairwise.euclidean_distances(X[:9], X[9:])
sk.metrics.pairwise.rbf_kernel(X); sk.metrics.pairwise.polynomial_kernel(X); sk.metrics.pairwise.manhattan_distances(X)
scipy.fft.fft(t); scipy.fft.ifft(t); scipy.fft.rfft(X, axis=0); scipy.fft.irfft(scipy.fft.rfft(t)); scipy.fft.fft2(X)
scipy.fft.fftn(X); scipy.fft.hfft(t); scipy.fft.dct(t); scipy.fft.dst(t); scipy.fft.fftshift(X)
scipy.fft.fht(u, .1, 0.)
scipy.signal.fftconvolve(t, u); scipy.signal.oaconvolve(t, u[:5]); scipy.signal.convolve(t, u)
scipy.signal.correlate(t, u); scipy.signal.hilbert(t); scipy.signal.resample(t, 40); scipy.signal.resample_poly(t, 2, 3)
scipy.signal.lfilter(u[:3], u[3:4], t); scipy.signal.detrend(t)
scipy.signal.sosfilt(xp.asarray(scipy.signal.butter(2, .2, output="sos")), t); scipy.signal.medfilt(t)
scipy.signal.wiener(X); scipy.signal.savgol_filter(t, 5, 2); scipy.signal.windows.hann(8, xp=xp)
scipy.signal.freqz(u[:4], worN=8); scipy.signal.envelope(t)
scipy.stats.describe(X)[2:]; scipy.stats.zscore(X); scipy.stats.skew(X); scipy.stats.kurtosis(X)
scipy.stats.moment(X, 3); scipy.stats.gmean(u); scipy.stats.sem(X); scipy.stats.entropy(u)
scipy.stats.ttest_ind(t, u)[:2]; scipy.stats.ttest_1samp(t, 0.)[:2]; scipy.stats.pearsonr(t, u)[:2]
scipy.stats.chisquare(u)[:2]; scipy.stats.rankdata(c); scipy.stats.quantile(t, .3); scipy.stats.normaltest(t)[:2]
scipy.stats.circmean(t); scipy.stats.variation(u); scipy.stats.mode(c)[:2]; scipy.stats.iqr(t)
scipy.stats.f_oneway(t, u)[:2]; scipy.stats.mannwhitneyu(t, u)[:2]; scipy.stats.tmean(t, (-1, 1))
scipy.stats.bartlett(t, u)[:2]
scipy.special.softmax(X); scipy.special.logsumexp(X, axis=1); scipy.special.erf(t); scipy.special.gammaln(u)
scipy.cluster.vq.whiten(X); scipy.integrate.simpson(t); scipy.integrate.cumulative_trapezoid(t)
scipy.ndimage.gaussian_filter(X, 1); scipy.spatial.transform.Rotation.from_rotvec(X[:, :3]).as_matrix()
"""


def make_data():
    random = np.random.default_rng(0)
    classes = np.arange(60) % 3
    features = random.normal(size=(60, 5)) + classes[:, None]
    guesses = {"p": random.integers(0, 3, 60), "q": random.integers(0, 2, 60)}
    return {
        "X": features,
        "t": random.normal(size=60),
        "u": random.random(60),
        "c": classes,
        "y": classes % 2,
        **guesses,
    }


def compare(use, got, want):
    if isinstance(want, (list, tuple)):
        for ours, theirs in zip(got, want, strict=True):
            compare(use, ours, theirs)
        return
    assert np.ndim(want) == 0 or isinstance(got, nd.Array), use
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-6, atol=1e-8, err_msg=use)


def run(use, xp):
    data = {name: xp.array(values) for name, values in make_data().items()}
    with sklearn.config_context(array_api_dispatch=xp is nd), warnings.catch_warnings(action="ignore"):
        return eval(use, {"sk": sklearn, "scipy": scipy, "xp": xp, **data})


if __name__ == "__main__":
    uses = USES.strip().replace("\n", "; ").split("; ")
    for one in uses:
        compare(one, run(one, nd), run(one, np))
    print(len(uses))

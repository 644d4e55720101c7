"""The formulas of _criterion.pxd, for arrays of fitted values."""

import numpy as np


def class_terms(Formula formula, const double[:, :] shares):
    cdef double[:, ::1] terms = np.empty((shares.shape[0], shares.shape[1]))
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(terms.shape[0]):
            for j in range(terms.shape[1]):
                terms[i, j] = class_term(formula, shares[i, j])
    return np.asarray(terms)


def divergences(Formula formula, const double[:, :] values, const double[:, :] means):
    cdef double[:, ::1] terms = np.empty((values.shape[0], values.shape[1]))
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(terms.shape[0]):
            for j in range(terms.shape[1]):
                terms[i, j] = divergence(formula, values[i, j], means[i, j])
    return np.asarray(terms)

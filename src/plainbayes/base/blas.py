"""Moved."""

from plainbayes.base.arrays import one_blas_thread as one_blas_thread

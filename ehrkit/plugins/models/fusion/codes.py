"""`columns` replaces this."""

from ehrkit.features import ORDER as ORDER

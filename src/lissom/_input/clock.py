"""The import path of `TimeEncoding` in pickles from lissom 0.1.0."""

from lissom._input.time_encoding import TimeEncoding

Clock = TimeEncoding

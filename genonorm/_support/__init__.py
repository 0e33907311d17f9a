"""Plumbing for every layer: errors, messages, limits, threads, compilation, downloads and atomic writes."""

"""Benchmarks. Run one from the project root: python -m benchmarks.NAME --help"""

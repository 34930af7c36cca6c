"""Remake the network and vocabulary that ship with `object`: python -m scripts.local_network

It needs the `dev` and `neural` extras and BENCHMARK_DATA, and takes about five minutes on one core.
Neither WANG nor the `objects` set, on which `object` is measured, is read.
"""

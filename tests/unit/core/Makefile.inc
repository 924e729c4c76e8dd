include tests/fuzz/Makefile.inc

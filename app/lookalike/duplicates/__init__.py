"""Find the files that hold one picture, choose the best of them, and move the others safely.

`candidates` proposes pairs from the stored sketches. `comparison` opens a pair's files, and asks `sameness`
whether they match and `quality` which is better. `grouping` makes groups from those verdicts. `holding` is
the only code that moves a user's file.
"""

"""What each constant of schema learning is worth, on paired seeds.

python benchmarks/preprocess_tuning.py FOLDER --rows 4000 --set tail_growth=0 "levels=0.025,0.06"

It takes the options of newton_tuning.py. The constants that guard against awkward columns are worth
little on clean tables, so judge those by silent_failures.py too.
"""

from newton_tuning import main

from hushfit._preprocess.tuning import TUNING

if __name__ == "__main__":
    main(TUNING, __doc__)

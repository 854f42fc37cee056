"""The numbers that select a loss in compiled code, apart from it so that they import quickly.

Compiled kernels keep these values in their disk cache: add to them, never renumber.
"""

NOT_COMPILED = -1
LOGISTIC = 0
SQUARED = 1
HINGE = 2
SMOOTHED_HINGE = 3
HUBER = 4
QUANTILE = 5
POISSON = 6
MULTINOMIAL = 7
DISTANCE = 8

# Beyond this margin a loss with a log link goes on as its tangent: convex, and never infinite.
LOG_LINK_MARGIN_CAP = POISSON_MARGIN_CAP = 300.0

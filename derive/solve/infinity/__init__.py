"""The mean of a limit, the limit of the means, and the reasons for which one is the other.

`exchange` looks for such a reason. `long_run` answers a limit of means that has no formula, and
`extinction` a limit that the means do not show.
"""

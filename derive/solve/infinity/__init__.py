"""The mean of a limit, the limit of the means, and the reasons for which one is the other.

`growth` reads how a statistic of an endless path behaves as the path is cut ever later, and
`exchange` finds a reason from that. `long_run` answers a limit of means that has no formula, and
`extinction` a limit that the means do not show.
"""

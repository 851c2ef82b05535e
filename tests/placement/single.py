from qelm_qiskit.placement.placing import place_together


def place(experiment, *arguments, **settings):
    return place_together([experiment], *arguments, **settings)[0]

"""What the names of samples, and of their columns, say about where each came from."""

import numpy as np
import pandas as pd

from .._support.columns import subject_of, words

_PEOPLE = {
    *("patient", "subject", "donor", "individual", "participant", "person", "volunteer"),
    *("patientid", "subjectid", "donorid", "subjid", "usubjid", "pid", "mouse", "rat", "animal"),
}
_LANE = r"(?i)[-_. ](?:L00\d|lane[-_ ]?\d+|tech(?:nical)?[-_. ]?(?:rep(?:licate)?)?[-_. ]?\d+)(?![a-z\d])"
_BARCODE = r"(?i)^TCGA[-._](\w\w)[-._](\w{4})[-._](\d\d)"


def names_a_person(column: object) -> bool:
    """ "Patient ID" and "case_submitter_id" do; "patient group" and "replicate" do not."""
    return subject_of(column) in _PEOPLE or words(column) in (["case", "id"], ["case", "submitter", "id"])


def libraries_of(names: pd.Index) -> np.ndarray:
    """Each name without its lane, as in M1_S1_L001_R1, or without its number as a technical replicate."""
    return np.asarray(names.astype(str).str.replace(_LANE, "", regex=True), object)


def read_barcodes(names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The patient of each TCGA barcode, and its kind of tissue: 01 to 09 are tumours, and 10 to 19 normal.

    Both are empty for any other name.
    """
    parts = names.astype(str).str.extract(_BARCODE)
    patients = ("TCGA-" + parts[0] + "-" + parts[1]).fillna("")
    return patients.to_numpy(object), parts[2].fillna("").to_numpy(object)

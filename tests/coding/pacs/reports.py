"""Read the reports that a PACS was sent."""

KNEE, CHEST = "1121-120-942-700", "1123-127-500-000"


def content(report):
    return {
        item.ConceptNameCodeSequence[0].CodeMeaning: item.get("TextValue") or item.ConceptCodeSequence[0].CodeValue
        for item in report.ContentSequence
        if item.ValueType != "IMAGE"
    }


def predecessor(report):
    return report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0][0x81155].value

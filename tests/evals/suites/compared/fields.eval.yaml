tests:
  - id: invoice
    input: {number: A-7, total: 100.4, issued: 15-JAN-2025, lines: [{item: tea}]}
    expected_output: {number: A-7, total: 100, issued: 2025-01-15, lines: [{item: ale}]}
    assertions:
      - type: field-accuracy
        fields:
          - {path: number, match: exact, weight: 2}
          - {path: total, match: numeric_tolerance, tolerance: 0.5}
          - {path: issued, match: date, formats: [DD-MMM-YYYY, YYYY-MM-DD]}
          - {path: "lines[0].item", match: exact}

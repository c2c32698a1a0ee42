-- Every reading of $sample, retired ones too, with its file and row
SELECT campaign, property, value, unit, source_file, source_row, 'live' AS fate, NULL AS reason
FROM measurements
WHERE sample = $sample::VARCHAR AND ($campaign IS NULL OR campaign = $campaign)
UNION ALL
SELECT campaign, property, value, unit, source_file, source_row, fate, reason
FROM retired_measurements
WHERE sample = $sample::VARCHAR AND ($campaign IS NULL OR campaign = $campaign)
ORDER BY campaign, property, source_file, source_row;

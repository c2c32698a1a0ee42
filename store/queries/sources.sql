-- The readings from each source
SELECT campaign, source, count(DISTINCT sample) AS samples, count(*) AS readings,
    string_agg(DISTINCT property, ', ' ORDER BY property) AS properties
FROM measurements
WHERE $campaign IS NULL OR campaign = $campaign
GROUP BY campaign, source
ORDER BY campaign, min(event);

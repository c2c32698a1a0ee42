-- Repeated readings and their scatter, the widest first
SELECT campaign, sample, property, conditions, count(*) AS readings,
    avg(value) AS mean, stddev_samp(value) AS sd, unit
FROM measurements
WHERE qualifier IS NULL AND ($campaign IS NULL OR campaign = $campaign)
GROUP BY campaign, sample, property, conditions, unit
HAVING count(*) > 1
ORDER BY campaign, property, stddev_samp(value) DESC, sample;

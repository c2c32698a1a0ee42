-- Requested measurements that have no reading yet
SELECT campaign, round, sample, heat, property, cost
FROM derived.requests
WHERE $campaign IS NULL OR campaign = $campaign
ORDER BY campaign, round, sample, property;

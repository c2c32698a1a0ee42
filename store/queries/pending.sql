-- Pending samples
SELECT campaign, sample, round, formula
FROM samples
WHERE state = 'pending' AND ($campaign IS NULL OR campaign = $campaign)
ORDER BY campaign, round DESC, sample;

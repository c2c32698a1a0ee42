-- Each goal's best value within the limits, against the total cost spent
SELECT campaign, round, total_spent, property, best
FROM derived.progress
WHERE $campaign IS NULL OR campaign = $campaign
ORDER BY campaign, property, round;

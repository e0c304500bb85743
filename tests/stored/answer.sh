echo '{"category": "billing"}'

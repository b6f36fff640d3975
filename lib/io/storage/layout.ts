/** The key attributes. Both the constructs and the local runtime create the table from this file. */
export const TABLE_KEYS = { partition: 'pk', sort: 'sk', expiry: 'expiresAt' } as const;

/** Sparse indexes of run summaries. Each is named for its partition key, and sorted by {@link INDEX_SORT_KEY}. */
export const INDEXES = ['allRuns', 'callerRuns', 'openRuns'] as const;
export const INDEX_SORT_KEY = 'position';

export type IndexName = (typeof INDEXES)[number];

/** The bucket has one lifecycle rule for each lifetime. */
export const BLOB_LIFETIMES_DAYS = [1, 7, 14, 30, 60, 90, 180, 365, 730, 1825, 3650];

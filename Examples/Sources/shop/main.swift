// One of three servers that share a Redis and a database. Each keeps its own memory, and none serves an old price.

import Foundation
import Larder
import LarderRedis
import LarderSQLite

let arguments = CommandLine.arguments
guard arguments.count == 4, let redisURL = URL(string: arguments[1]), let node = Int(arguments[3]) else {
    fatalError("usage: shop REDIS_URL DATABASE NODE")
}

let database = try SQLiteStorage(url: URL(filePath: arguments[2])).mapJSONObject(Int.self)
let redis = try RedisStorage(url: redisURL, namespace: "prices", loadLease: .seconds(10))

// A key is "tenant/product".
let prices = MemoryStorage<String, Int>(countLimit: 10_000)
    .combined(with: redis.mapJSONObject(Int.self))
    .backed(by: database.tagging { key, _ in [String(key.prefix { $0 != "/" })] }, bypassingOutages: true)
    .expiring(after: .seconds(300), jitter: 0.1)

/// Returns once all three nodes have come this far.
func meet(_ place: String) async throws {
    let arrivals = try RedisStorage(url: redisURL, namespace: "meetings").mapJSONObject(Int.self).singleKey(place)
    try await arrivals.update(default: 0) { $0 += 1 }
    for try await count in arrivals.values() where count == 3 { return }
}

let products = ["acme", "globex"].flatMap { tenant in (0..<50).map { "\(tenant)/\($0)" } }
if node == 1 { try await database.set(contentsOf: Dictionary(uniqueKeysWithValues: products.map { ($0, 100) })) }
try await meet("stocked")

// All three ask for everything at once. The lease lets one of them load each price.
_ = try await prices.retrieve(forKeys: products)
let firstLoads = prices.statistics.last?.hits ?? 0
try await meet("warm")

if node == 1 {
    try await database.set(120, forKey: "acme/7")
    try await prices.removeAll(tagged: "acme")
}
for try await price in prices.values(forKey: "acme/7") where price == 120 { break }

print("node \(node) loaded \(firstLoads) prices at first, and now sells acme/7 at 120")
for tier in prices.statistics { print("  \(tier.name): \(tier.hits) hits, \(tier.misses) misses") }

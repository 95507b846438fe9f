/// A dictionary that keeps one element in line, for tables of work in progress. Uncontended work then hashes nothing.
struct KeyTable<Key: Hashable, Value> {
    private var lone: (key: Key, value: Value)?
    private var others: [Key: Value] = Dictionary()

    var isEmpty: Bool { lone == nil && others.isEmpty }
    var keys: [Key] { (lone.map { [$0.key] } ?? []) + others.keys }

    @inline(__always)
    func visit(_ body: (Value) -> Void) {
        if let lone { body(lone.value) }
        if !others.isEmpty { for value in others.values { body(value) } }
    }

    subscript(key: Key) -> Value? {
        @inline(__always) get {
            if let lone, lone.key == key { lone.value } else { others.isEmpty ? nil : others[key] }
        }
        @inline(__always) set { change(key) { $0 = newValue } }
    }

    /// Changes the key's value in place.
    @inline(__always)
    mutating func change(_ key: Key, _ body: (inout Value?) -> Void) {
        guard lone.map({ $0.key == key }) ?? others.isEmpty else { return body(&others[key]) }
        var value = lone.take()?.value
        body(&value)
        if let value { lone = (key, value) }
    }
}

extension KeyTable: Sendable where Key: Sendable, Value: Sendable {}

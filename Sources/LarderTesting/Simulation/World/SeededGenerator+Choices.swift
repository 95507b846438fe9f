/// Choices that are the same with every version of Swift, which the standard library's are not promised to be.
extension SeededGenerator {
    package mutating func below(_ count: Int) -> Int { Int(next() % UInt64(count)) }

    package mutating func chance(_ probability: Double) -> Bool { Double(next() >> 11) * 0x1p-53 < probability }

    package mutating func pick<Element>(_ elements: [Element]) -> Element { elements[below(elements.count)] }

    /// A generator whose numbers depend on this one's state and on `number`.
    package func mixing(_ number: Int) -> SeededGenerator {
        var copy = self
        return SeededGenerator(seed: copy.next() ^ UInt64(truncatingIfNeeded: number))
    }

    func mixing(_ text: String) -> SeededGenerator { mixing(text.utf8.reduce(0) { $0 &* 31 &+ Int($1) }) }
}

/// Elements under ids that are never used twice. It has no lock, so that its owner's can cover other state too.
package struct IDTable<Element> {
    package typealias ID = UInt64

    package private(set) var elements: [ID: Element] = Dictionary()
    private var lastID: ID = 0

    package init() {}

    /// The id that the next element will get.
    package var nextID: ID { lastID + 1 }

    @discardableResult
    package mutating func add(_ element: Element) -> ID {
        lastID += 1
        elements[lastID] = element
        return lastID
    }

    /// Returns the element, so that what it holds can be released outside a lock.
    package mutating func remove(_ id: ID) -> Element? { elements.removeValue(forKey: id) }

    package mutating func removeAll() -> [Element] { Outside.ordered(valuesOf: exchange(&elements, with: [:])) }
}

extension IDTable: Sendable where Element: Sendable {}

/// A growable array with a single owner.
///
/// Reading an `Array` may retain its storage, and threads that read at once then contend for the reference count. This
/// has none, and it can hold atomics. Its pointer is safe: it never leaves the type, and every index is checked.
@usableFromInline
struct FlatArray<Element: ~Copyable>: ~Copyable {
    @usableFromInline var base: UnsafeMutablePointer<Element>
    @usableFromInline var capacity: Int
    @usableFromInline var count: Int

    @inlinable
    init(capacity: Int = 1) {
        self.capacity = max(capacity, 1)
        base = .allocate(capacity: max(capacity, 1))
        count = 0
    }

    @inlinable
    deinit {
        base.deinitialize(count: count)
        base.deallocate()
    }

    @inlinable
    subscript(index: Int) -> Element {
        unsafeAddress { UnsafePointer(address(of: index)) }
        unsafeMutableAddress { address(of: index) }
    }

    @inlinable
    mutating func append(_ element: consuming Element) {
        if count == capacity {
            capacity *= 2
            let larger = UnsafeMutablePointer<Element>.allocate(capacity: capacity)
            larger.moveInitialize(from: base, count: count)
            base.deallocate()
            base = larger
        }
        (base + count).initialize(to: element)
        count += 1
    }

    @inlinable
    func address(of index: Int) -> UnsafeMutablePointer<Element> {
        precondition(UInt(bitPattern: index) < UInt(bitPattern: count), "Index out of range")
        return base + index
    }
}

extension FlatArray where Element: Copyable {
    init(repeating element: Element, count: Int) {
        self.init(capacity: count)
        base.initialize(repeating: element, count: count)
        self.count = count
    }
}

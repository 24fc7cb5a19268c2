//! The shape of a part that may hold others, whatever stands for the values at its leaves.

use veilhash_circuit::{self as circuit, Content};

use crate::{Layout, PartType, SolidityType, TypeError};

/// A part whose leaves are `L`s: texts as typed, values in the clear, or ciphertexts.
#[derive(Clone, Debug)]
pub(crate) struct Tree<L> {
    /// `None` leaves the type to the enclosing array or tuple, or else to the value.
    pub kind: Option<PartType>,
    pub node: Node<L>,
}

#[derive(Clone, Debug)]
pub(crate) enum Node<L> {
    Leaf(L),
    Elements(Vec<Tree<L>>),
    Hash(Layout, Vec<Tree<L>>),
}

impl<L> Tree<L> {
    pub fn leaf(kind: SolidityType, leaf: L) -> Self {
        Self { kind: Some(kind.into()), node: Node::Leaf(leaf) }
    }

    pub fn hash(layout: Layout, parts: Vec<Self>) -> Self {
        Self { kind: Some(SolidityType::FixedBytes(32).into()), node: Node::Hash(layout, parts) }
    }

    /// The leaves, in the order of their places.
    pub fn leaves(&self) -> impl Iterator<Item = &L> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            loop {
                match &pending.pop()?.node {
                    Node::Leaf(leaf) => return Some(leaf),
                    Node::Elements(parts) | Node::Hash(_, parts) => {
                        pending.extend(parts.iter().rev());
                    }
                }
            }
        })
    }

    /// Replaces each leaf. `convert` also gets its type, which is `bytes` if it has none.
    pub fn try_map<M, E>(
        self,
        convert: &mut impl FnMut(SolidityType, L) -> Result<M, E>,
    ) -> Result<Tree<M>, E> {
        let kind = self.kind.as_ref().map_or(SolidityType::Bytes, PartType::kind);
        let mut each = |parts: Vec<Self>| -> Result<Vec<Tree<M>>, E> {
            parts.into_iter().map(|part| part.try_map(convert)).collect()
        };
        let node = match self.node {
            Node::Elements(parts) => Node::Elements(each(parts)?),
            Node::Hash(layout, parts) => Node::Hash(layout, each(parts)?),
            Node::Leaf(leaf) => Node::Leaf(convert(kind, leaf)?),
        };
        Ok(Tree { kind: self.kind, node })
    }

    pub fn map<M>(self, mut convert: impl FnMut(L) -> M) -> Tree<M> {
        let Ok(tree) =
            self.try_map(&mut |_, leaf| Ok::<_, std::convert::Infallible>(convert(leaf)));
        tree
    }

    /// The part as a server would take it, in a message of this layout. `describe` makes a part of
    /// a leaf, from its type if it has one and from the layout that it stands in.
    pub fn to_circuit(
        &self,
        layout: Layout,
        describe: &impl Fn(Option<SolidityType>, Layout, &L) -> circuit::Part,
    ) -> Result<circuit::Part, TypeError> {
        self.to_circuit_as(None, layout, describe)
    }

    fn to_circuit_as(
        &self,
        expected: Option<&PartType>,
        layout: Layout,
        describe: &impl Fn(Option<SolidityType>, Layout, &L) -> circuit::Part,
    ) -> Result<circuit::Part, TypeError> {
        let kind = PartType::agree(self.kind.as_ref(), expected)?;
        let content = match &self.node {
            Node::Leaf(leaf) => return Ok(describe(kind.map(PartType::kind), layout, leaf)),
            Node::Elements(parts) => {
                let kinds = kind.ok_or(TypeError::Missing)?.elements(parts.len())?;
                let parts = (parts.iter().zip(kinds))
                    .map(|(part, kind)| part.to_circuit_as(Some(kind), Layout::Packed, describe));
                Content::Elements(parts.collect::<Result<_, _>>()?)
            }
            Node::Hash(layout, parts) => {
                let parts = parts.iter().map(|part| part.to_circuit(*layout, describe));
                Content::Hash { layout: *layout, parts: parts.collect::<Result<_, _>>()? }
            }
        };
        Ok(circuit::Part { kind: kind.ok_or(TypeError::Missing)?.kind(), content })
    }
}
